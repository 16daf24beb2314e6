package source

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// repository returns a module's folder inside a repository, and the folder that holds the repository.
func repository(t *testing.T) (tree *Tree, top string) {
	top, _ = filepath.EvalSymlinks(t.TempDir())
	for _, name := range []string{"out/a", "repo/.git/config", "repo/in", "repo/spec/sub/b.yaml", "repo/spec/a.yaml"} {
		path := filepath.Join(top, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700),
			os.WriteFile(path, []byte(name), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"link": "../../out/a", "folder": "../../out", "broken": "../../none", "fine": "../in",
		"absolute": top + "/repo/in",
	} {
		if err := os.Symlink(target, filepath.Join(top, "repo/spec", link)); err != nil {
			t.Fatal(err)
		}
	}
	tree, err := Open(filepath.Join(top, "repo/spec"))
	if err != nil {
		t.Fatal(err)
	}
	return tree, top
}

func TestFilesStayInsideTheRepository(t *testing.T) {
	tree, top := repository(t)
	for _, name := range []string{"../in", "fine", "absolute", top + "/repo/in"} {
		if text, err := tree.Text(name); text != "repo/in" {
			t.Errorf("%s gives %q, %v", name, text, err)
		}
	}
	if read := tree.Read(); !slices.Equal(read, []string{top + "/repo/in"}) {
		t.Errorf("it has read %q", read)
	}
	for _, name := range []string{
		"../../out/a", "link", "folder/a", "folder/none", "broken", "../.git/config", top + "/out/a",
	} {
		_, readErr := tree.Text(name)
		_, existsErr := tree.Exists(name)
		_, globErr := tree.Glob(name, "*")
		if !errors.Is(readErr, ErrOutside) || !errors.Is(existsErr, ErrOutside) || !errors.Is(globErr, ErrOutside) {
			t.Errorf("%s gives %v, %v and %v", name, readErr, existsErr, globErr)
		}
	}
	for name, want := range map[string]string{"none": "none does not exist", "sub": "sub is not a regular file"} {
		if _, err := tree.Bytes(name); fmt.Sprint(err) != want {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestGlob(t *testing.T) {
	tree, _ := repository(t)
	for pattern, want := range map[string]string{
		"**/*.yaml":    "[a.yaml sub/b.yaml] <nil>",
		"../i*":        "[../in] <nil>",
		"../**/config": "[] <nil>",
		"none/*":       "[] <nil>",
		"l*":           "[] link lies outside the spec's repository",
	} {
		if got := fmt.Sprint(tree.Glob(".", pattern)); got != want {
			t.Errorf("%s gives %s, want %s", pattern, got, want)
		}
	}
}

func TestAbs(t *testing.T) {
	tree := &Tree{Dir: "/repo/spec"}
	for path, want := range map[string]string{
		"../a": "/repo/a", "/b/./c": "/b/c", "~/d": "/ada/d", "~e": "/repo/spec/~e",
	} {
		if got, err := tree.Abs(path, []string{"HOME=/old", "HOME=/ada"}); got != want {
			t.Errorf("%s is %s, %v", path, got, err)
		}
	}
}

func TestFindRepeatedKey(t *testing.T) {
	for document, want := range map[string]string{
		"a: 1\nb: 2\na: 3":                "&{a 3 true}",
		"a:\n- {b: 1, b: 2}":              "&{b 2 false}",
		"a: &a {b: 1}\nc: {<<: *a, b: 2}": "<nil>",
		"a: [":                            "<nil>",
	} {
		if got := fmt.Sprint(FindRepeatedKey(document)); got != want {
			t.Errorf("%q gives %s, want %s", document, got, want)
		}
	}
}
