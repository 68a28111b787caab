package paths

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"
)

func TestInsideAndReaches(t *testing.T) {
	const apart, parent, inside = "apart", "parent", "inside"
	for _, test := range []struct {
		folder string
		glob   bool
		want   string
		paths  []string
	}{
		{"/a/b/data", false, apart, []string{"/a/c", "/data", "/a/b/data2", "src/data", "../src", "~/src", "*/x", "proc/x.go", "/dev/null"}},
		{"/a/b/data/", false, parent, []string{"", ".", "..", "/", "/a", "/a/b/", "b", "a/b", "~", "src/.."}},
		{"/a/b/data", false, inside, []string{"data", " data/x", "/A/b/Data", "//a/./b/data/x", "/link/../b/data", "data/keys/../x",
			"~/b/data", "~ann/x",
			"/proc/self/cwd/x", "../proc/1/root", "proc", "/dev/fd/../root", "x\x00", strings.Repeat("x", MaxBytes+1)}},
		{"/a/b/data", true, apart, []string{"*.go", "src/*", "src/**/x", "/a/c*/data", ".git*"}},
		{"/a/b/data", true, inside, []string{"*/x", "d?t[a-c]/x", "/*/*/*", "/a/**/x", "**/x", "src/.?/x", "src/.*/x", "/pr*/1"}},
		{".git", false, apart, []string{"src", ".github/x"}},
		{".git", false, parent, []string{".", "/a", "../b"}},
		{"./.git", false, inside, []string{".git", "/a/.git/config", "a/.GIT/x"}},
		{"", false, inside, []string{"a", "/"}},
	} {
		for _, text := range test.paths {
			p := Path{Text: text, Glob: test.glob}
			in, reaches := p.Inside(test.folder), p.Reaches(test.folder)
			if in != (test.want == inside) || reaches != (test.want != apart) {
				t.Errorf("%.40q and %s: inside is %v and reaches is %v; want %s", text, test.folder, in, reaches, test.want)
			}
		}
	}
}

func TestNoWorkingDirectoryHidesAMatch(t *testing.T) {
	const folder = "/a/b/data"
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "b", "data", "x", "..", ".", ""}
	for range 20_000 {
		parts := make([]string, 1+random.IntN(6))
		for i := range parts {
			parts[i] = names[random.IntN(len(names))]
		}
		p := Path{Text: strings.Join(parts, "/")}
		for _, directory := range []string{"/", "/a", "/a/b", "/a/b/x", "/x/x"} {
			if path.IsAbs(p.Text) {
				directory = "/"
			}
			resolved := strings.TrimSuffix(path.Join(directory, p.Text), "/") + "/"
			if (strings.HasPrefix(resolved, folder+"/") && !p.Inside(folder)) || (strings.HasPrefix(folder, resolved) && !p.Reaches(folder)) {
				t.Fatalf("%q from %s is %s, and does not match", p.Text, directory, resolved)
			}
		}
	}
}
