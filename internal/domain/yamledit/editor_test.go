package yamledit

import (
	"errors"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/money"
)

var roleA, roleB = ByID("roles", "name", "a"), ByID("roles", "name", "b")

func edit(source string, change func(*Editor) error) (string, error) {
	editor, err := Open([]byte(source))
	if err != nil {
		return "", err
	}
	if err := change(editor); err != nil {
		return "", err
	}
	edited, err := editor.Bytes()
	return string(edited), err
}

func addRole(e *Editor) error    { return e.Append("roles", Fields{{"name", "c"}}, "new") }
func addScope(e *Editor) error   { return e.AppendTo(roleA, "scopes", "tool:x", "") }
func setPrice(e *Editor) error   { return e.Set(roleA, "usd", money.USD(50_000_000)) }
func removeRole(e *Editor) error { return e.Remove(roleB) }

func TestAnEditChangesOnlyItsOwnText(t *testing.T) {
	for _, test := range []struct {
		change       func(*Editor) error
		source, want string
	}{
		{addRole, "", "roles:\n  # new\n  - {name: c}\n"},
		{addRole, "# ours\n", "# ours\nroles:\n  # new\n  - {name: c}\n"},
		{addRole, "version: 1", "version: 1\n\nroles:\n  # new\n  - {name: c}"},
		{addRole, "roles: # none\nx: 1\n", "roles: # none\n  # new\n  - {name: c}\nx: 1\n"},
		{addRole, "roles: [] # none\n", "roles: # none\n  # new\n  - {name: c}\n"},
		{addRole, "\ufeffroles:\r\n- name: é # a\r\n\r\n# next\r\nx: 1\r\n", "\ufeffroles:\r\n- name: é # a\r\n# new\r\n- {name: c}\r\n\r\n# next\r\nx: 1\r\n"},
		{addRole, "roles:\n  - name: a\n\n  - t: |\n      # x\n", "roles:\n  - name: a\n\n  - t: |\n      # x\n\n  # new\n  - {name: c}\n"},
		{addRole, "roles: [\n  {name: a} # a\n]\n", "roles: [\n  {name: a}, # a\n  # new\n  {name: c}\n]\n"},
		{addRole, `{"roles":[{"name":"\ud83d\ude00"}]}`, `{"roles":[{"name":"\ud83d\ude00"}, {"name": "c"}]}`},
		{addRole, "{\n\t\"v\": 1\n}\n", "{\n\t\"v\": 1,\n\t\"roles\": [\n\t\t{\n\t\t\t\"name\": \"c\"\n\t\t}\n\t]\n}\n"},
		{addScope, "roles: [{é: 'it''s', name: a, scopes: [ \"é\" ]}]\n", "roles: [{é: 'it''s', name: a, scopes: [ \"é\", tool:x ]}]\n"},
		{addScope, "roles:\n  - name: a\n    scopes:\n    - y # why\n", "roles:\n  - name: a\n    scopes:\n    - y # why\n    - tool:x\n"},
		{addScope, "roles:\n  - name: a\n  - name: b\n", "roles:\n  - name: a\n    scopes: [tool:x]\n  - name: b\n"},
		{setPrice, "roles:\n  - name: a\n    usd:   1 # cheap\n", "roles:\n  - name: a\n    usd:   0.05 # cheap\n"},
		{setPrice, "roles: [&b {name: b, usd: 1}, {<<: *b, name: a}]\n", "roles: [&b {name: b, usd: 1}, {<<: *b, name: a, usd: 0.05}]\n"},
		{removeRole, "roles:\n  - name: b\n    x: 1\n  # a\n  - name: a\n", "roles:\n  # a\n  - name: a\n"},
		{removeRole, "roles: # ours\n  - {name: b}\nx: 1\n", "roles: [] # ours\nx: 1\n"},
		{removeRole, "roles: [{name: a}, {name: b}]\n", "roles: [{name: a}]\n"},
		{removeRole, "roles: [{name: b}, {name: a}]\n", "roles: [{name: a}]\n"},
		{removeRole, "{\"roles\": [\n {\"name\": \"a\"},\n {\"name\": \"b\"}\n]}", "{\"roles\": [\n {\"name\": \"a\"}\n]}"},
		{func(e *Editor) error { return e.RemoveSection("roles") }, "v: 1\nroles:\n- name: a\n# end\n", "v: 1\n# end\n"},
	} {
		if got, err := edit(test.source, test.change); err != nil || got != test.want {
			t.Errorf("%q became %q, %v; want %q", test.source, got, err, test.want)
		}
	}
}

func TestAnEditThroughAnAliasIsRefused(t *testing.T) {
	for _, test := range []struct {
		change       func(*Editor) error
		source, want string
	}{
		{addScope, "roles: [{name: a, scopes: &s [x]}, {name: b, scopes: *s}]", "*s on line 1"},
		{addScope, "roles: [{name: b, scopes: &s [x]}, {name: a, scopes: *s}]", "*s on line 1"},
		{addScope, "roles: [&b {name: b, scopes: [x]}, {<<: *b, name: a}]", "merged in"},
		{setPrice, "roles:\n- &a {name: a}\n- {<<: *a, name: b}", "*a on line 3"},
		{removeRole, "roles: [{name: b, scopes: &s [x]}, {name: a, scopes: *s}]", "*s on line 1"},
		{addRole, "roles: &r []\nothers: *r", "*r on line 2"},
	} {
		if got, err := edit(test.source, test.change); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q became %q, %v", test.source, got, err)
		}
	}
	if _, err := edit("roles: []", removeRole); !errors.Is(err, ErrNotFound) {
		t.Errorf("removing a missing entry gives %v", err)
	}
}

func TestSignedCommentsAreReplacedByTheNextRun(t *testing.T) {
	run := func(source, count string) string {
		edited, err := edit(source, func(e *Editor) error {
			e.Sign("suggest")
			e.CommentOnFile("run " + count)
			return errors.Join(e.Comment(roleA, count+" calls"), e.CommentOnItem(roleA, "scopes", "x", "x: "+count+"\u2028v: 2"))
		})
		if err != nil {
			t.Fatal(err)
		}
		return edited
	}
	const source = "roles:\n  # ours\n  - name: a\n    text: |\n      # suggest: kept\n    scopes: [x]\n"
	const want = "# suggest: run 2\nroles:\n  # ours\n  # suggest: 2 calls\n  - name: a\n    text: |\n      # suggest: kept\n" +
		"    # suggest: x: 2\\u2028v: 2\n    scopes: [x]\n"
	if got := run(run(source, "1"), "2"); got != want {
		t.Errorf("after two runs the file is\n%s", got)
	}
	cleared, err := edit(want, func(e *Editor) error {
		e.Sign("suggest")
		e.RemoveComments()
		return nil
	})
	if err != nil || cleared != source {
		t.Errorf("without its comments the file is %q, %v", cleared, err)
	}
}
