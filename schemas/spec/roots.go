package spec

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas/lang"
)

// FindRoots returns the folders at or below dir that are a cluster's root, relative to dir and in order. Such a folder
// has a cluster block, itself or in a module, and no other calls it as a module. It skips links, hidden folders,
// and those named modules.
func FindRoots(dir string) (roots []string, err error) {
	var folders []string
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "modules"):
			return fs.SkipDir
		case lang.IsSource(entry):
			folders = append(folders, filepath.Dir(path))
		}
		return err
	})
	slices.Sort(folders)
	folders = slices.Compact(folders)
	surveys := make([]survey, len(folders))
	var readers errgroup.Group
	readers.SetLimit(4)
	for i, folder := range folders {
		readers.Go(func() error {
			surveys[i] = surveyOf(filepath.Join(dir, folder))
			return nil
		})
	}
	_ = readers.Wait() // a folder with errors is a root, whose run reports them
	for i, folder := range folders {
		calls := func(other survey) bool { // two that call each other are both roots, and so report it
			return slices.Contains(other.modules, surveys[i].dir) && !slices.Contains(surveys[i].modules, other.dir)
		}
		if surveys[i].hasCluster && !slices.ContainsFunc(surveys, calls) {
			roots = append(roots, folder)
		}
	}
	return roots, err
}

// survey has absolute paths.
type survey struct {
	dir        string
	hasCluster bool
	modules    []string
}

var startsClusterOrModule = regexp.MustCompile(`(?m)^\s*(cluster|module)\s+"`)

func surveyOf(dir string) survey {
	m, ok := lang.Open(dir, language(), nil)
	if !ok {
		return survey{hasCluster: true}
	}
	mayHideCluster := m.Damage.UnreadFile ||
		slices.ContainsFunc(m.Damage.UnreadTexts, startsClusterOrModule.MatchString)
	return survey{m.Files.Real(), m.Declares("cluster") || mayHideCluster, m.CalledFolders()}
}
