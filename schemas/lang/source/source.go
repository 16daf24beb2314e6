// Package source decodes text files, and keeps a module from reading outside its repository.
package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most that is read of one file or download.
const MaxSize = 32 << 20

// ErrOutside marks a path that leads out of the repository.
var ErrOutside = errors.New("lies outside the spec's repository")

// Text decodes UTF-8, or UTF-16 with a byte order mark. It drops the mark, and makes every line end in LF.
func Text(data []byte) (string, error) {
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	decoded, _, err := transform.Bytes(decoder, data)
	if err != nil {
		return "", errors.New("is neither UTF-8 text nor UTF-16 text with a byte order mark")
	}
	return withLF(string(decoded)), nil
}

// withLF replaces CRLF with LF. A lone CR ends a line only in a text that has no LF.
func withLF(text string) string {
	if strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	return strings.ReplaceAll(text, "\r", "\n")
}

// ReadAll reads at most MaxSize bytes.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("is larger than %d MiB", MaxSize>>20)
	}
	return data, reword(err)
}

// ReadFile reads a file wherever it is. Its errors are worded to follow the file's name.
func ReadFile(path string) ([]byte, error) { return readOpened(os.Open(path)) }

func readOpened(file *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, reword(err)
	}
	defer func() { _ = file.Close() }()
	return ReadAll(file)
}

var errMissing = errors.New("does not exist")

// reword makes a file system error follow the name of its file in a sentence.
func reword(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errMissing
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot be read: %w", pathErr.Err)
	}
	return err
}

// Tree is a module's folder within its repository. It reads each file once, so an expression that is evaluated again
// gives the same value.
type Tree struct {
	// Dir is the spec's folder, as an absolute path. Its links are followed, unless it is the working directory,
	// which keeps the spelling that the shell gave it.
	Dir        string
	real, root string   // Dir and the repository, with links followed
	files      sync.Map // []byte, by the path that resolve gives
}

// Within returns the path that opens name as if dir were the working directory.
func Within(dir, name string) string {
	if dir == "" || name == "" || filepath.IsAbs(name) {
		return name
	}
	return dir + string(filepath.Separator) + name
}

// Open finds the repository around dir: the nearest parent with .git, or else dir itself.
func Open(dir string) (*Tree, error) {
	// filepath.Abs would drop "link/.." from the path before the link is followed.
	cwd, err := os.Getwd()
	if err != nil && !filepath.IsAbs(dir) {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(Within(cwd, dir))
	if err != nil {
		return nil, reword(err)
	}
	tree := &Tree{Dir: resolved, real: resolved, root: resolved}
	if realCwd, _ := filepath.EvalSymlinks(cwd); realCwd == resolved {
		tree.Dir = cwd
	}
	for at := resolved; ; at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			tree.root = at
			return tree, nil
		}
		if at == filepath.Dir(at) {
			return tree, nil
		}
	}
}

// Abs makes a path that the user wrote absolute. It need not lie inside the repository. A leading ~ is the HOME of
// environ, or else of this process.
func (t *Tree) Abs(path string, environ []string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return filepath.Clean(Within(t.Dir, path)), nil
	}
	for _, entry := range slices.Backward(environ) {
		if home, ok := strings.CutPrefix(entry, "HOME="); ok && home != "" {
			return filepath.Join(Within(t.Dir, home), path[1:]), nil
		}
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, path[1:]), err
}

// resolve follows links, and returns a path relative to the repository. os.Root cannot do this part, since it refuses
// every absolute link and has no rule for .git. A path outside gets the same answer whether or not it exists.
func (t *Tree) resolve(name string) (string, error) {
	path := filepath.Clean(name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.real, path)
	}
	resolved, err := filepath.EvalSymlinks(path)
	for at, missing := path, err; missing != nil && at != filepath.Dir(at); {
		if info, err := os.Lstat(at); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return "", fmt.Errorf("is a broken link, or %w", ErrOutside)
		}
		at = filepath.Dir(at)
		resolved, missing = filepath.EvalSymlinks(at)
	}
	inRoot, relErr := filepath.Rel(t.root, resolved)
	// A CI checkout keeps its token in .git.
	inGit := slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(inRoot)), "/"), ".git")
	if relErr != nil || !filepath.IsLocal(inRoot) || inGit {
		return "", ErrOutside
	}
	return inRoot, reword(err)
}

// Read returns the absolute paths of the files that have been read.
func (t *Tree) Read() (paths []string) {
	for path := range t.files.Range {
		paths = append(paths, filepath.Join(t.root, path.(string)))
	}
	return paths
}

// Exists reports whether name is a regular file.
func (t *Tree) Exists(name string) (bool, error) {
	path, err := t.resolve(name)
	if errors.Is(err, errMissing) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("%s %w", name, err)
	}
	info, err := os.Stat(filepath.Join(t.root, path))
	return err == nil && info.Mode().IsRegular(), nil
}

// List returns the entries of a folder, in order.
func (t *Tree) List(dir string) ([]fs.DirEntry, error) {
	path, err := t.resolve(dir)
	if err != nil {
		return nil, fmt.Errorf("%s %w", dir, err)
	}
	entries, err := os.ReadDir(filepath.Join(t.root, path))
	if err != nil {
		return nil, fmt.Errorf("%s %w", dir, reword(err))
	}
	return entries, nil
}

// Real returns Dir with its links followed.
func (t *Tree) Real() string { return t.real }

// Stat returns the absolute path of a file or a folder, with links followed, and what it is.
func (t *Tree) Stat(name string) (string, fs.FileInfo, error) {
	path, err := t.resolve(name)
	if err != nil {
		return "", nil, fmt.Errorf("%s %w", name, err)
	}
	info, err := os.Stat(filepath.Join(t.root, path))
	return filepath.Join(t.root, path), info, err
}

// Same reports whether two names lead to the same file or folder.
func (t *Tree) Same(a, b string) bool {
	first, err := t.resolve(a)
	second, other := t.resolve(b)
	return err == nil && other == nil && first == second
}

// Bytes returns a file as it is stored.
func (t *Tree) Bytes(name string) ([]byte, error) {
	path, err := t.resolve(name)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	if data, ok := t.files.Load(path); ok {
		return data.([]byte), nil
	}
	if info, err := os.Stat(filepath.Join(t.root, path)); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	// os.Root keeps the read inside the repository even if a link appears after resolve has looked.
	data, err := readOpened(os.OpenInRoot(t.root, path))
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	t.files.Store(path, data)
	return data, nil
}

// Text returns a file as the function Text gives it.
func (t *Tree) Text(name string) (string, error) {
	data, err := t.Bytes(name)
	if err != nil {
		return "", err
	}
	text, err := Text(data)
	if err != nil {
		return "", fmt.Errorf("%s %w", name, err)
	}
	return text, nil
}

// Glob returns the regular files that match a pattern, in order and relative to dir. Wildcards enter no linked folder.
func (t *Tree) Glob(dir, pattern string) ([]string, error) {
	base, rest := doublestar.SplitPattern(filepath.ToSlash(filepath.Clean(pattern)))
	start := base
	if !filepath.IsAbs(base) {
		start = filepath.Join(dir, base)
	}
	folder, err := t.resolve(start)
	if errors.Is(err, errMissing) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s %w", start, err)
	}
	inFolder := os.DirFS(filepath.Join(t.root, folder))
	matches, err := doublestar.Glob(inFolder, rest, doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, fmt.Errorf("%s cannot be matched: %w", pattern, err)
	}
	var names []string
	for _, match := range matches {
		if slices.Contains(strings.Split(match, "/"), ".git") {
			continue
		}
		if regular, err := t.Exists(filepath.Join(start, match)); err != nil {
			return nil, err
		} else if regular {
			names = append(names, filepath.ToSlash(filepath.Join(base, match)))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
