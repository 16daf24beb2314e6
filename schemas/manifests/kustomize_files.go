package manifests

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// confinedFiles shows kustomize the repository and nothing else. Kustomize fetches what is remote without asking its
// file system, so this also refuses each file that names something remote.
type confinedFiles struct {
	filesys.FileSystem // nil, since a build writes nothing
	tree               *source.Tree
	refusal            error
	// settings holds the real path of each file that kustomize takes its own settings from, with the folder that the
	// paths in it start from.
	settings map[string]string
}

func (f *confinedFiles) abs(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.tree.Real(), name)
}

func (f *confinedFiles) shown(name string) string {
	if relative, err := filepath.Rel(f.tree.Real(), name); err == nil {
		return relative
	}
	return name
}

// refuse keeps the first refusal.
func (f *confinedFiles) refuse(fix, format string, args ...any) error {
	if f.refusal == nil {
		f.refusal = lang.Problemf(fix, format, args...)
	}
	return f.refusal
}

func (f *confinedFiles) resolve(name string) (string, fs.FileInfo, error) {
	resolved, info, err := f.tree.Stat(f.shown(name))
	if errors.Is(err, source.ErrOutside) {
		err = f.refuse("move it into the repository", "%v", err)
	}
	return resolved, info, err
}

func (f *confinedFiles) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	resolved, info, err := f.resolve(name)
	if err != nil || info.IsDir() {
		return filesys.ConfirmedDir(resolved), "", err
	}
	// Kustomize asks this before it reads a file, and a kustomization may be a link to a file of any name.
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name)) {
		f.settings[resolved] = filepath.Dir(name)
	}
	return filesys.ConfirmedDir(filepath.Dir(resolved)), filepath.Base(resolved), nil
}

func (f *confinedFiles) Exists(name string) bool {
	_, _, err := f.resolve(name)
	return err == nil
}

func (f *confinedFiles) IsDir(name string) bool {
	_, info, err := f.resolve(name)
	return err == nil && info.IsDir()
}

func (f *confinedFiles) ReadFile(name string) ([]byte, error) {
	data, err := f.tree.Bytes(f.shown(name))
	if err != nil {
		return nil, err
	}
	resolved, _, err := f.resolve(name)
	if _, isSettings := f.settings[resolved]; !isSettings {
		return data, err
	}
	text, err := source.Text(data)
	if err != nil {
		return nil, f.refuse("save it as UTF-8", "%s %v", f.shown(name), err)
	}
	return []byte(text), f.check(resolved, text)
}

// check refuses settings that name something remote.
func (f *confinedFiles) check(file, text string) error {
	p := newParser()
	p.lastKeyWins = true
	parsed := p.parse(text)
	if len(parsed.failures) > 0 {
		failure := parsed.failures[0]
		return f.refuse(failure.fix, "%s, line %d: %s", f.shown(file), failure.line, failure.cause)
	}
	return f.checkFields(file, "", parsed.values())
}

var (
	pluginFields = strings.Fields("generators transformers validators")
	pathFields   = append(strings.Fields("resources bases components crds configurations patchesStrategicMerge "+
		"path paths files envs env targetFilePath"), pluginFields...)
	remote = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|=)\s*(https?:|\w+://|git::|[\w-]+@[\w.-]+[:/]|github\.com[:/])`)
	})
)

func (f *confinedFiles) checkFields(file, field string, value schemas.Value) (err error) {
	is := func(name string) bool { return strings.EqualFold(name, field) } // as kustomize reads its fields
	switch value := value.(type) {
	case schemas.Map:
		for key, child := range value {
			err = errors.Join(err, f.checkFields(file, key, child))
		}
	case schemas.List:
		for _, item := range value {
			err = errors.Join(err, f.checkFields(file, field, item))
		}
	case schemas.String:
		text := string(value)
		switch plugin := slices.ContainsFunc(pluginFields, is); {
		case !slices.ContainsFunc(pathFields, is):
		case remote().MatchString(text) && !strings.Contains(strings.TrimSpace(text), "\n"):
			return f.refuse("copy it into the repository, or give it a manifest block with url",
				"%s names %s, which is not in the repository", f.shown(file), lang.Shorten(text))
		case plugin:
			return f.checkPlugin(file, field, text)
		}
	}
	return err
}

// checkPlugin takes the name of a file with a plugin's settings, or those written out.
func (f *confinedFiles) checkPlugin(file, field, text string) error {
	switch resolved, info, err := f.resolve(filepath.Join(f.settings[file], text)); {
	case filepath.IsAbs(text):
		return f.refuse("write it as a relative path", "%s has %s under %s", f.shown(file), text, field)
	case err != nil:
	case info.IsDir(): // whose build could give a plugin any path
		return f.refuse("list the files in it", "%s has the folder %s under %s", f.shown(file), text, field)
	default:
		f.settings[resolved] = f.settings[file]
	}
	return f.check(file, text)
}
