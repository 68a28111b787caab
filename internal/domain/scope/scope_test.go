package scope

import (
	"math/rand/v2"
	"testing"
)

func TestAccess(t *testing.T) {
	set := Set{"model:chat", "tool:crm.*", "tool:crm.delete_blocked", "tool:crm.mail.*_requires_approval", "tool:docs.search"}
	for needed, want := range map[string]Access{
		"model:chat": Granted, "model:embeddings": None, "tool:docs.search": Granted, "tool:docs.search_all": None,
		"tool:crm.create": Granted, "tool:crm.a.b": Granted, "tool:crmx.create": None, "tool:crm": None,
		"tool:crm.delete": Blocked, "tool:crm.mail.send": NeedsApproval, "tool:CRM.create": None,
	} {
		if got := set.Access(needed); got != want {
			t.Errorf("Access(%s) = %d; want %d", needed, got, want)
		}
	}
	if (Set{"tool:*"}).Access(ModelChat) != None {
		t.Error("a tool scope grants a model")
	}
}

func TestCheck(t *testing.T) {
	for _, good := range append(All, "tool:a.b", "tool:a.*", "tool:*_blocked", "tool:claude.Bash_requires_approval") {
		if err := Check(good); err != nil {
			t.Errorf("%s: %v", good, err)
		}
	}
	for _, bad := range []string{
		"", "*", "admin:*", "tool:", "tool:a*", "tool:*.a", "tool:a b", "model:chat_blocked", "tool:a_blocked_blocked",
	} {
		if Check(bad) == nil {
			t.Errorf("%q passes as a scope", bad)
		}
	}
}

func TestASetThatDoesNotExceedAnotherGrantsNoMore(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	patterns := []string{"tool:*", "tool:a.*", "tool:a.b.*", "tool:a.x", "tool:a.b.x", "tool:c"}
	tools := []string{"tool:a.x", "tool:a.y", "tool:a.b.x", "tool:a.b.y", "tool:c", "tool:d"}
	draw := func() (set Set) {
		for range random.IntN(4) {
			set = append(set, patterns[random.IntN(len(patterns))]+[]string{"", "", ApprovalSuffix, BlockedSuffix}[random.IntN(4)])
		}
		return set
	}
	permissiveness := map[Access]int{NeedsApproval: 1, Granted: 2}
	for range 50_000 {
		child, parent := draw(), draw()
		if scope, exceeds := parent.Exceeds(parent); exceeds {
			t.Fatalf("%v exceeds itself by %s", parent, scope)
		}
		if _, exceeds := child.Exceeds(parent); exceeds {
			continue
		}
		for _, tool := range tools {
			if permissiveness[child.Access(tool)] > permissiveness[parent.Access(tool)] {
				t.Fatalf("%v passes as no stronger than %v, yet has more of %s", child, parent, tool)
			}
		}
	}
}
