package shell

import (
	"slices"
	"strings"
	"testing"
)

func TestScriptsThatAreOpaque(t *testing.T) {
	for _, source := range []string{
		"a '", "$a", "a $b", `a "${b}"`, "a $(b)", "a `b`", "a <(b)", `$'a'`, `$"a"`, "a*", "~/a", "{a,b}", "a {1..3}", "a @(b)", `a "$=b"`,
		"a > $b", "a > b*", "a >& b", "a {b}> c", "a <<E\n$(b)\nE", "a <<< $b", "a \\\nb", "a\r\nb", "a\x00",
		"PATH=. a", "LD_PRELOAD=x a", "a=1", "export a=1", "for PATH in .; do a; done", "a() { b; }", "coproc a", "time a",
		"((a))", "a $((b))", "a $[b]", "let a", "[[ a -eq 1 ]]",
		"[ -v a ]", "printf -v a b", "read a", "hash -p a b", "alias a=b", "trap a EXIT",
		"eval a", `e\val a`, ". a", "source a", "exec a", "command a",
		"sh -c a", "/bin/bash a", "env a", "xargs a", "sudo a", `find . -exec a {} \;`,
		strings.Repeat("a", MaxBytes+1), strings.Repeat("a|", MaxDepth/2) + "a", strings.Repeat("( ", 60) + "a" + strings.Repeat(" )", 60),
		strings.Repeat("(a);", MaxBrackets+1),
	} {
		if script := Parse(source); !script.Opaque || script.ReadOnly || !script.Touches("/a", "") {
			t.Errorf("%.60q is not opaque", source)
		}
	}
}

func TestScriptsThatAreUnderstood(t *testing.T) {
	for source, want := range map[string]string{
		`'a' "b\"\c" d\ e`:                      "a",
		"a | b && ! c || (d; { e & })":          "a b c d e",
		"if a; then b; elif c; then d; fi # e":  "a b c d",
		"a <<'E' | b\n$(c)\nE\nd":               "a b d",
		"a '$(b)' \\$c HEAD@{1} {} '{a,b}' x#y": "a",
		strings.Repeat("a|", 40) + "b":          "a b",
		strings.Repeat("a; ", 1000):             "a",
	} {
		if script := Parse(source); script.Opaque || !slices.Equal(script.Programs, strings.Fields(want)) {
			t.Errorf("%.60q gives %+v", source, script)
		}
	}
	if programs := Parse("ls $(curl x)").Programs; !slices.Equal(programs, []string{"ls", "curl"}) {
		t.Errorf("an opaque script lists %q", programs)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("grep -rn --include=*.go \"a$\" ../src 2>&1 <<E | sed -n 1p\nb\nE\nfind . -name x # `c`")
	f.Fuzz(func(t *testing.T, source string) {
		script := Parse(source)
		if script.Opaque && (script.ReadOnly || !script.Touches("/a/b", "/c")) {
			t.Errorf("an opaque script passes: %+v", script)
		}
		script.Touches("a/b", "")
	})
}
