package approval

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

func TestWhatAChannelIsSent(t *testing.T) {
	visible := []channel.Argument{{Name: "to", Text: "Zoë"}, {Name: "copies", Text: "2", IsJSON: true}}
	for name, c := range map[string]struct {
		status    api.ApprovalStatus
		tool      policy.Tool
		summary   string
		arguments []channel.Argument
		hidden    []string
	}{
		"pending":                  {api.ApprovalPending, policy.Tool{}, "Send it", visible, []string{"body"}},
		"pending, with secrets":    {api.ApprovalPending, policy.Tool{DataClassification: "secrets"}, "Send it", visible, []string{"body"}},
		"ended":                    {api.ApprovalGranted, policy.Tool{}, "Send it", nil, nil},
		"ended, with secrets":      {api.ApprovalGranted, policy.Tool{DataClassification: "secrets"}, "", nil, nil},
		"ended, logging forbidden": {api.ApprovalDenied, policy.Tool{Logging: policy.LogForbidden}, "", nil, nil},
	} {
		c.tool.VisibleArguments = []string{"to", "not_given", "copies"}
		v := &view{
			approval: approval{request: new(events.ApprovalRequest), tool: &policy.ToolRules{Tool: &c.tool}},
			registry: catalog.New().Snapshot,
		}
		card := v.newCard(api.Approval{
			Status:            c.status,
			Summary:           "Send it",
			RedactedArguments: map[string]json.RawMessage{"to": []byte(`"Zoë"`), "copies": []byte("2"), "body": []byte(`"digest:x"`)},
		})
		if card.Summary != c.summary || card.RedactedArguments != nil ||
			!reflect.DeepEqual(card.Arguments, c.arguments) || !reflect.DeepEqual(card.HiddenArguments, c.hidden) {
			t.Errorf("%s: the card is %+v", name, card)
		}
	}
}
