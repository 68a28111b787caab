package cmdutil

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// makeTree makes a new working directory with files. A content that starts with "-> " makes a link.
func makeTree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, content := range files {
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestFoldersAreReadInOrderAndEachFileOnce(t *testing.T) {
	makeTree(t, map[string]string{
		"p/b.yml": "", "p/a/z.JSON": "", "p/a/up": "-> ..", "p/README.md": "", "p/.a.yaml": "", "p/.git/a.yaml": "", "p/t.yaml": "tests: []",
		"map/..2026/a.yaml": "", "map/..2026/team/b.yaml": "", "map/..data": "-> ..2026",
		"map/a.yaml": "-> ..data/a.yaml", "map/team": "-> ..data/team",
		"empty/.keep": "", "broken/a.yaml": "", "broken/team": "-> gone",
	})
	for paths, want := range map[string]string{
		"p":                   "p/a/z.JSON p/b.yml | p/t.yaml",
		"./p/b.yml p p/a":     "./p/b.yml p/a/z.JSON | p/t.yaml",
		"map map/a.yaml - -":  "map/a.yaml map/team/b.yaml (standard input) |",
		"p/README.md":         "p/README.md |",
		"p empty":             "the folder empty has no",
		"broken":              "broken/team may be part of the policy",
		"p/t.yaml":            "p/t.yaml has scenarios, and no file has a policy",
		"p/b.yml absent.yaml": "absent.yaml: no such file",
	} {
		command := new(cobra.Command)
		command.SetIn(strings.NewReader(""))
		files, err := AddPolicyFlag(command, "").Load(strings.Fields(paths)...)
		got := fmt.Sprint(err)
		if err == nil {
			got = ""
			for _, file := range files.Policy {
				got += file.Name + " "
			}
			got += "|"
			for _, file := range files.Scenarios {
				got += " " + file.Name
			}
		}
		if got != want && (err == nil || !strings.HasPrefix(got, want)) {
			t.Errorf("%s gives %q; want %q", paths, got, want)
		}
	}
}

func TestWriteFileKeepsLinksAndModes(t *testing.T) {
	makeTree(t, map[string]string{"real/a": "old", "links/a": "-> ../real/a", "links/new": "-> ../real/new", "loop": "-> loop"})
	err := errors.Join(os.Chmod("real/a", 0o664), WriteFile("links/a", []byte("a"), 0o600), WriteFile("links/new", []byte("new"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for name, mode := range map[string]os.FileMode{"a": 0o664, "new": 0o600} {
		content, _ := os.ReadFile("real/" + name)
		if info, err := os.Stat("links/" + name); err != nil || info.Mode() != mode || string(content) != name {
			t.Errorf("%s has %q, and is %v, %v", name, content, info, err)
		}
	}
	for _, path := range []string{"loop", "real", "absent/a"} {
		if WriteFile(path, nil, 0o600) == nil {
			t.Errorf("%s is written", path)
		}
	}
	if entries, _ := os.ReadDir("real"); len(entries) != 2 {
		t.Errorf("the folder has %v", entries)
	}
}
