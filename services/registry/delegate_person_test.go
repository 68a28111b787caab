package registry

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func TestOnlyAPersonsOwnKeyDelegatesWithoutTheScope(t *testing.T) {
	l := newTimeline(t)
	l.applyPolicy(strings.Replace(identityPolicy, ", scopes: [delegate]", "", 1))
	ann, pod := l.token("ann", "ann@example.com", "staff"), l.token("pod", "")
	delegate := func(parent string, given ...string) (string, error) {
		secret := l.newSecret()
		caused, child, err := l.delegate(parent, api.DelegationRequest{Agent: "a", Scopes: given}, credentials{secret, secret}, l.now)
		l.record(caused...)
		return child.KeyID, err
	}

	own, _ := l.exchange(ann)
	child, err := delegate(own)
	if err != nil {
		t.Fatal(err)
	}
	for _, scope := range []string{"admin:keys", "delegate"} {
		if _, err := delegate(own, scope); !strings.HasPrefix(outcome(err), "403") {
			t.Errorf("passing on %s: %s", scope, outcome(err))
		}
	}

	refused := map[string]string{"her agent": child}
	for name, asked := range map[string]commands.KeyIssue{
		"her MCP client": {Subject: ann, Audience: api.AudienceMCP}, "a workload": {Subject: pod}, "a workload for her": {Subject: ann, Actor: pod},
	} {
		key, _, err := l.tryIssue(asked)
		if err != nil {
			t.Fatal(err)
		}
		refused[name] = key.KeyID
	}
	for name, keyID := range refused {
		if _, err := delegate(keyID); !strings.Contains(outcome(err), "needs a key with the scope delegate") {
			t.Errorf("%s: %s", name, outcome(err))
		}
	}
}
