package yamledit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// awkward has texts that mean something else to YAML unless they are quoted or escaped.
var awkward = []string{
	"plain", "", " a ", "a: b", "a #b", "- a", "*a", "&a", "!a", "<<", "~", "no", "1e3", "0x1", "2026-12-01", "1h30m", "a,b]", "{a}", "it's",
	`"\`, "a\nb: c", "a\rb", "a\u0085b\u2028c", "\x00\x7f\ufeff", "é😀", "a:", "tool:crm.*", "---", "%a", strings.Repeat("long ", 300),
}

// writer writes a list of roles in a random mix of styles.
type writer struct {
	*rand.Rand
	strings.Builder
}

func (w *writer) pick(from ...string) string { return from[w.IntN(len(from))] }

func (w *writer) lineEnd() string {
	return w.pick("\n", "\n", " # é, ]\n", "\n\n", "\n# note\n", "  \n")
}

func (w *writer) scalar() string {
	return w.pick("a", "é b", `"q\" #"`, "'it''s'", "!!str 1", "&unused x", "''", "tool:x")
}

func (w *writer) flow(brackets string, items []string, indent string) string {
	space := w.pick("", " ", "\n"+indent+"  ", " # c\n"+indent+"  ")
	closing := w.pick("", " ", ",", ",\n"+indent+" ", " # c\n"+indent+" ")
	if len(items) == 0 {
		return brackets[:1] + space + brackets[1:]
	}
	return brackets[:1] + space + strings.Join(items, w.pick(",", " ,")+w.pick(" ", space)) + closing + brackets[1:]
}

func (w *writer) scopes() (items []string) {
	for range w.IntN(3) {
		items = append(items, w.scalar())
	}
	return items
}

func (w *writer) flowRole(name int, indent string) string {
	fields := []string{fmt.Sprintf("name: r%d", name), "note: " + w.pick(w.scalar(), ""), "scopes: " + w.flow("[]", w.scopes(), indent)}
	return w.flow("{}", fields[:1+w.IntN(3)], indent)
}

func (w *writer) blockRole(name int, indent string) string {
	note := "note: " + w.pick(w.scalar(), "", "two\n"+indent+"  lines", "\"two\n"+indent+"  # lines\"") + w.lineEnd()
	if w.IntN(4) == 0 {
		note = "note: " + w.pick("|", ">-", "| # c") + "\n" + indent + "  one\n\n" + indent + "  # two\n"
	}
	scopes := "scopes: " + w.flow("[]", w.scopes(), indent) + w.lineEnd()
	if w.IntN(2) == 0 {
		scopes = "scopes:" + w.lineEnd()
		dash := indent + w.pick("- ", "  - ")
		for _, item := range w.scopes() {
			scopes += dash + item + w.lineEnd()
		}
	}
	fields := []string{fmt.Sprintf("name: r%d%s", name, w.lineEnd()), note, scopes}[:1+w.IntN(3)]
	w.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return strings.Join(fields, indent)
}

func (w *writer) file(roles int) string {
	w.WriteString(w.pick("", "# ours\n", "---\n") + w.pick("", "version: 1"+w.lineEnd()))
	if w.IntN(3) == 0 {
		var items []string
		for name := range roles {
			items = append(items, w.flowRole(name, "  "))
		}
		w.WriteString("roles: " + w.flow("[]", items, "") + w.lineEnd())
	} else {
		w.WriteString("roles:" + w.lineEnd())
		dash := w.pick("- ", "  - ", "    -   ")
		indent := strings.Repeat(" ", len(dash))
		for name := range roles {
			w.WriteString(dash + w.pick(w.flowRole(name, indent)+w.lineEnd(), w.blockRole(name, indent)))
		}
	}
	w.WriteString(w.pick("", "last: 1\n", "# end\n", "...\n"))
	text := w.String()
	if w.IntN(4) == 0 {
		var value any
		_ = yaml.Unmarshal([]byte(text), &value)
		encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.Multiline(w.IntN(2) == 0))
		text = string(encoded)
	}
	if w.IntN(4) == 0 && !strings.HasSuffix(text, "# two\n") {
		text = strings.TrimSuffix(text, "\n")
	}
	return strings.ReplaceAll(text, "\n", w.pick("\n", "\r\n"))
}

// randomEdit makes the same edit in the editor and in a plain Go value. It reports whether the edit only adds.
func randomEdit(w *writer, editor *Editor, model map[string]any, name string) (adds bool, err error) {
	roles, _ := model["roles"].([]any)
	text, comment := w.pick(awkward...), w.pick("", w.pick(awkward...))
	if len(roles) == 0 || w.IntN(4) == 0 {
		model["roles"] = append(roles, map[string]any{"name": name, "note": map[string]any{text: []any{text}}})
		return len(roles) > 0, editor.Append("roles", Fields{{"name", name}, {"note", Fields{{text, []string{text}}}}}, comment)
	}
	at := w.IntN(len(roles))
	role := roles[at].(map[string]any)
	entry := ByID("roles", "name", role["name"].(string))
	switch w.IntN(5) {
	case 0:
		model["roles"] = slices.Delete(roles, at, at+1)
		return false, editor.Remove(entry)
	case 1:
		role["note"] = text
		return false, editor.Set(entry, "note", text)
	case 2:
		model[name] = []any{text}
		return true, editor.Append(name, text, comment)
	case 3:
		return true, errors.Join(editor.Comment(entry, comment), editor.CommentOnItem(entry, "scopes", "a", text))
	default:
		scopes, _ := role["scopes"].([]any)
		role["scopes"] = append(scopes, text)
		return len(scopes) > 0, editor.AppendTo(entry, "scopes", text, comment)
	}
}

func decode(text []byte) (value map[string]any, err error) {
	if json.Unmarshal(text, &value) == nil {
		return value, nil
	}
	return value, yaml.Unmarshal(text, &value)
}

func isSubsequence(short, long string) bool {
	for i := range len(long) {
		if short != "" && short[0] == long[i] {
			short = short[1:]
		}
	}
	return short == ""
}

func TestRandomEditsOfRandomFilesMatchAModel(t *testing.T) {
	for seed := range uint64(1500) {
		w := &writer{Rand: rand.New(rand.NewPCG(seed, 0))}
		source := w.file(w.IntN(4))
		model, err := decode([]byte(source))
		if err != nil {
			t.Fatalf("seed %d wrote %q: %v", seed, source, err)
		}
		onlyAdds := true
		edited, err := edit(source, func(editor *Editor) error {
			for i := range w.IntN(6) {
				adds, err := randomEdit(w, editor, model, fmt.Sprint("new", i))
				if err != nil {
					return err
				}
				onlyAdds = onlyAdds && adds
			}
			return nil
		})
		got, _ := decode([]byte(edited))
		switch {
		case err != nil || !reflect.DeepEqual(got, model):
			t.Fatalf("seed %d: %q became %q, %v; want %v", seed, source, edited, err, model)
		case onlyAdds && !isSubsequence(source, edited):
			t.Fatalf("seed %d: %q lost some of its bytes in %q", seed, source, edited)
		case json.Unmarshal([]byte(source), new(any)) == nil && !jsontext.Value(edited).IsValid():
			t.Fatalf("seed %d: %q is no longer JSON as %q", seed, source, edited)
		}
	}
}

func FuzzAFileIsEditedOrRefused(f *testing.F) {
	for seed, text := range awkward {
		f.Add((&writer{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}).file(2), text)
	}
	f.Add("? roles\n: - &a {name: r0, <<: *a}\n  - [a: b]", "a")
	f.Add("\xff\xfea\x00:\x00", "a")
	f.Fuzz(func(t *testing.T, source, text string) {
		editor, err := Open([]byte(source))
		if err != nil || !utf8.ValidString(text) {
			return
		}
		if same, err := editor.Bytes(); err != nil || string(same) != source {
			t.Fatalf("without an edit it becomes %q, %v", same, err)
		}
		// Any of these may be refused, which must leave the editor usable.
		first := ByID("roles", "name", "r0")
		editor.Sign("fuzz")
		editor.RemoveComments()
		_ = errors.Join(editor.AppendTo(first, "scopes", text, text), editor.Set(first, "note", text), editor.Comment(first, text))
		_ = errors.Join(editor.Remove(ByID("roles", "name", "r1")), editor.RemoveSection("last"))
		appendErr := editor.Append("roles", Fields{{"name", "added"}, {"note", text}}, text)
		edited, err := editor.Bytes()
		if err != nil || appendErr != nil {
			return
		}
		again, err := Open(edited)
		if err != nil || !again.Has(ByID("roles", "name", "added").And("note", strings.TrimSpace(text))) {
			t.Errorf("the entry is not in %q: %v", edited, err)
		}
	})
}

func BenchmarkThousandsOfEditsOfTenThousandTools(b *testing.B) {
	var source strings.Builder
	source.WriteString("tools:\n")
	for i := range 10_000 {
		fmt.Fprintf(&source, "  - tool_id: t%d # note\n    risk_tier: read_only\n    tenants: [a, b]\n", i)
	}
	for b.Loop() {
		_, err := edit(source.String(), func(e *Editor) (err error) {
			e.Sign("bench")
			for i := 0; i < 10_000 && err == nil; i += 5 {
				tool := func(offset int) Entry { return ByID("tools", "tool_id", fmt.Sprint("t", i+offset)) }
				err = errors.Join(e.Set(tool(0), "risk_tier", "financial"), e.AppendTo(tool(1), "tenants", "c", ""),
					e.Comment(tool(2), "unused"), e.Remove(tool(3)), e.Append("tools", Fields{{"tool_id", fmt.Sprint("n", i)}}, "new"))
			}
			return err
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}
