package events

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestAChainMustAgreeWithTheCreationOfItsKeys(t *testing.T) {
	key := func(id, parent, agent string) Event {
		return Event{Data: &KeyCreated{KeyID: id, Grant: api.Grant{Agent: agent}, Delegation: api.Delegation{ParentKeyID: parent}}}
	}
	call := Call{CallRef: CallRef{IntentKey: IntentKey{KeyID: "c"}}, Chain: KeyChain{}.Extend("a", "writer").Extend("b", "reader")}
	allowed, denied := Event{Data: &IntentCleared{Call: call}}, Event{Data: &IntentDenied{Call: call}}
	top, middle, last := key("a", "", ""), key("b", "a", "writer@2"), key("c", "b", "reader")

	keys, err := ChainKeys([]Event{top, middle, key("idle", "a", "idle"), last, allowed, denied})
	if err != nil || len(keys) != 3 || keys[0].KeyID+keys[1].KeyID+keys[2].KeyID != "abc" {
		t.Errorf("a sound chain gives %v, %v", keys, err)
	}
	for name, test := range map[string]struct {
		all   []Event
		cause string
	}{
		"a missing key":       {[]Event{middle, last, denied}, "key a, whose creation is missing"},
		"another parent":      {[]Event{top, middle, key("c", "a", "reader"), allowed}, "creation of the key c"},
		"another name":        {[]Event{top, key("b", "a", "admin"), last, allowed}, "creation of the key b"},
		"a delegated top key": {[]Event{key("a", "z", ""), middle, last, allowed}, "creation of the key a"},
	} {
		if _, err := ChainKeys(test.all); err == nil || !strings.Contains(err.Error(), test.cause) {
			t.Errorf("%s gives %v; want %q", name, err, test.cause)
		}
	}
}
