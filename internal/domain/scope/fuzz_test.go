package scope

import (
	"slices"
	"strings"
	"testing"
)

func FuzzScopesThatDoNotExceedOthersGrantNoMore(f *testing.F) {
	f.Add("tool:crm.*", "tool:* tool:crm.delete_blocked", "crm.delete")
	f.Add("tool:crm.* tool:crm.a.*_blocked", "tool:* tool:crm.a.b_requires_approval", "crm.a.b")
	f.Add("tool:a_requires_approval model:chat", "tool:*_requires_approval model:chat", "a")
	f.Add("tool:a_blocked_blocked tool:a*", "admin:keys tool:.*", "a")
	valid := func(text string) Set {
		return slices.DeleteFunc(strings.Fields(text), func(scope string) bool { return Check(scope) != nil })
	}
	permissiveness := map[Access]int{NeedsApproval: 1, Granted: 2}
	f.Fuzz(func(t *testing.T, asked, held, tool string) {
		child, parent := valid(asked), valid(held)
		if scope, exceeds := parent.Exceeds(parent); exceeds {
			t.Errorf("%q exceeds itself by %s", parent, scope)
		}
		if scope, exceeds := child.Exceeds(All); exceeds {
			t.Errorf("%s is more than the root key has", scope)
		}
		if _, exceeds := child.Exceeds(parent); exceeds {
			return
		}
		needs := []string{ToolPrefix + tool}
		for _, scope := range slices.Concat(child, parent) {
			pattern, _ := Split(scope)
			needs = append(needs, strings.Replace(pattern, "*", "any", 1))
		}
		for _, needed := range needs {
			if permissiveness[child.Access(needed)] > permissiveness[parent.Access(needed)] {
				t.Errorf("%q grants more of %s than %q", child, needed, parent)
			}
		}
	})
}
