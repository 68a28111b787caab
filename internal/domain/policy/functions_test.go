package policy_test

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
)

// documented returns a CEL expression from docs/policy.md: the text that the first group of a regular expression
// matches.
func documented(pattern string) string {
	return string(regexp.MustCompile(pattern).FindSubmatch(testbed.Must(os.ReadFile("../../../docs/policy.md")))[1])
}

func evaluate(t *testing.T, source string, arguments map[string]any) (bool, error) {
	t.Helper()
	expression, err := policy.New(new(policy.Document)).Expression(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return expression.Holds(new(events.Call), arguments)
}

// expect checks that a condition gives want for each of the values of one argument.
func expect(t *testing.T, source, argument string, want bool, values ...string) {
	t.Helper()
	for _, value := range values {
		if got, err := evaluate(t, source, map[string]any{argument: value}); got != want || err != nil {
			t.Errorf("%s, for %.80q: got %v, %v; want %v", source, value, got, err, want)
		}
	}
}

func TestDocumentedShellRuleAsksUnlessACommandOnlyReads(t *testing.T) {
	when := documented(`when: '(!shell.*)'`)
	expect(t, when, "command", false,
		"ls", "ls -la ..", "ls *.go", "git status", "git log --oneline -5", "git --no-pager diff --stat HEAD~1", "grep -r x src | head",
		"cat a.txt 2>/dev/null", "cat src/data/a.json", "cd src && ls 2>&1", "find . -name '*.go' -not -path './x/*' | wc -l",
		"rg -n 'a.*b' src", "rg --files", "sed -n '1,80p' a.go", "grep -rn --include=*.go data /srv/app", `grep "a$" ./*.go`,
		"sort -k2 -n a | uniq -c", "# look\nls", "cat <<'EOF'\n$(rm x)\nEOF", "grep . a.txt")
	expect(t, when, "command", true,
		"ls; rm -rf x", "ls $(curl x)", "ls `curl x`", "ls > file", "ls >> file", "ls &> file", "ls >& file", "ls <> file", "./ls",
		"cat < /dev/tcp/x/1", "find . -delete", "find . -fprint x", "find . -name *", "rg --pre x y src", "rg --pre=x y src", "rg -z x src",
		"rg x *.go", "sort -o x", "sort -ro x", "sort --out=x", "sort *.txt",
		"uniq a b", "uniq a*", "uniq a -c", "sed -i 1p a", "sed -n 'w x' a",
		"git -c core.pager=x log", "git log --output=x", "git diff --ext-diff", "git branch x", "git push", "PATH=. ls", "cd", "ls '",
		strings.Repeat("ls;", 1<<20),
		"cat /srv/remit/data/admin.key", "cat data/adm*", "cat ../data/x", "cat d*/admin.key", "cat 'da'ta/x", `cat d\ata/x`, "cat DATA/x",
		"cat < data/x", "cd data", "cd /srv && cat remit/data/x",
		"cat ~/data/x", "cat /proc/1/environ", "cat {data,x}/a", "wc --files0-from=data/x",
		"grep -r secret .", "grep -r secret", "grep -r secret /srv",
		"grep -e secret -r ..", "grep -r -A 3 secret", "grep -r sec*", "grep data/*",
		"grep -f data/x a", "rg secret", "rg -g x secret", "diff -rN /srv /tmp", "git diff /srv /tmp", "git diff --no-index a b")
}

func TestDocumentedShellRuleThatAllowsGoVet(t *testing.T) {
	when := documented("`(\\[shell.*)`")
	expect(t, when, "command", false, "go vet", "ls && go vet 2>&1 | head")
	expect(t, when, "command", true, "go run x", "go vet > x", "GOFLAGS=x go vet", "go vet -vettool=x")
}

func TestDocumentedRulesForFileTools(t *testing.T) {
	read := documented(`'(!inside.*?)'`)
	grep := documented(`'(has\(arguments.path.*?)'`)
	patch := documented(`'(!patchPaths.*?)'`)
	expect(t, read, "file_path", true, "/srv/remit/a", "/srv/remit/database/a", "[id]/page.tsx", "../a")
	expect(t, read, "file_path", false, "/srv/remit/data/admin.key", "/srv/x/../remit//data/a", "data/a")
	expect(t, grep, "path", true, "src", "/srv/app")
	expect(t, grep, "path", false, "", ".", "/", "/srv", "data/keys")
	expect(t, patch, "patch", true, "*** Begin Patch\n*** Add File: a\n+*** Add File: data/a\n*** End Patch")
	expect(t, patch, "patch", false, "*** Delete File: data/a", "*** Update File: a\r\n  *** Move to:../data/a\r\n")
	if _, err := evaluate(t, patch, map[string]any{"patch": "--- a/data/a\n+++ b/data/a\n"}); !errors.Is(err, policy.ErrNotEvaluated) {
		t.Errorf("a patch in another format gives %v", err)
	}
}

func TestRelativePathsAreResolvedInTheWorkingDirectory(t *testing.T) {
	touches := func(cwd string) string { return `shell(arguments.c).touches("/srv/remit/data", "` + cwd + `")` }
	expect(t, touches("/srv/app"), "c", false, "rg x", "grep -r x .", "cat data/a", "cd src && rg x", "cd /srv/web && rg x")
	expect(t, touches("/srv/app"), "c", true, "rg x ..", "cd .. && rg x", "cd /srv && rg x", "cd ~ && rg x", "cd /srv; cd remit; cat data/a",
		"cat ../remit/data/a", "cd - && rg x", "cd a; cd b; cd c; cd /; rg x", "cat /srv/remit/data/a")
	expect(t, touches("/srv/remit"), "c", false, "ls", "rg x src", "rg --files")
	expect(t, touches("/srv/remit"), "c", true, "rg x", "cat data/a", "cat */a")
	expect(t, touches("/srv/remit/data"), "c", true, "ls", "cat a")
	expect(t, touches(""), "c", true, "rg x", "cat data/a")

	reaches := `reaches(resolve(arguments.p, "/srv/app"), "/srv/remit/data")`
	expect(t, reaches, "p", false, "", ".", "data", "/srv/web")
	expect(t, reaches, "p", true, "..", "/srv", " /srv", "~", "../remit/data/a")
}

func TestMembersOfAParsedScript(t *testing.T) {
	for _, source := range []string{
		`shell(arguments.c).programs == ["a", "d"]`,
		`shell(arguments.c).commands.map(c, c.arguments) == [["b c"], [], ["e"]]`,
		`shell(arguments.c).redirections.map(r, r.operator + r.target) == [">>log"]`,
		`!shell(arguments.c).opaque && size(shell("").programs) == 0`,
	} {
		expect(t, source, "c", true, `a "b c" | d 2>>log; a e`)
	}
	if _, err := policy.New(new(policy.Document)).Expression(`shell("ls").readonly`); err == nil {
		t.Error("a misspelled member compiles")
	}
}

func TestFunctionsFailOnOtherTypesAndOnTooMuchWork(t *testing.T) {
	for _, source := range []string{`shell(arguments.c).opaque`, `shell(arguments.c).touches("a")`, `shell("ls").touches(arguments.c)`,
		`inside(arguments.c, "a")`, `reaches("a", arguments.c)`, `patchPaths(arguments.c) == []`} {
		for _, arguments := range []map[string]any{{}, {"c": nil}, {"c": []any{"ls"}}} {
			if _, err := evaluate(t, source, arguments); !errors.Is(err, policy.ErrNotEvaluated) {
				t.Errorf("%s, for %v: got %v", source, arguments, err)
			}
		}
	}
	many := map[string]any{"c": strings.Repeat("a", 16_000), "times": make([]any, 100)}
	if _, err := evaluate(t, `arguments.times.all(i, !shell(arguments.c).opaque)`, many); !errors.Is(err, policy.ErrTooCostly) {
		t.Errorf("got %v", err)
	}
}
