package suggest

import (
	"maps"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestCallsThatARequirementMayRefuseAreListed(t *testing.T) {
	source := strings.NewReplacer(
		"      - tool:search\n", "      - tool:search\n      - tool:refund\n      - tool:receipt\n      - tool:close\n",
		"approvers: [{user: ann}]\n", `  - {<<: *tool, tool_id: refund, requires: [{after: search}]}
  - {<<: *tool, tool_id: receipt, requires: [{after: refund}]}
  - {<<: *tool, tool_id: close, requires: [{after: search}]}
  - {<<: *tool, tool_id: ungranted, requires: [{after: search}]}
approvers: [{user: ann}]
`).Replace(basePolicy)
	w := newWorld(t, source)
	key := w.key(api.Grant{Tenant: "acme", Role: "bot"})
	for _, tool := range []string{"search", "refund", "receipt", "close"} {
		w.callTool(key, tool)
	}
	w.callTool(key, "refund").Would = api.Would{Decision: api.Deny, Reason: api.ReasonPrerequisiteMissing}
	w.callTool(key, "ungranted").Would = api.Would{Decision: api.Deny, Reason: api.ReasonMissingScope}

	suggestion, edited := w.suggest(w.files, "")
	listed := map[string]api.Reason{}
	for _, item := range suggestion.Review {
		if item.Refused == 1 {
			listed[item.Subject] = item.Reason
		}
	}
	if want := (map[string]api.Reason{"refund": api.ReasonPrerequisiteMissing, "receipt": "", "ungranted": ""}); !maps.Equal(listed, want) {
		t.Errorf("the list for review is %+v", suggestion.Review)
	}
	if len(read(t, edited).Tools["refund"].Requires) != 1 {
		t.Error("the requirement is gone")
	}
}
