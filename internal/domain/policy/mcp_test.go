package policy

import (
	"strings"
	"testing"
)

func TestALongNameIsShortenedAndStaysDistinct(t *testing.T) {
	ids := []string{
		"files." + strings.Repeat("a", 51),
		"github.list_pull_request_review_comments_for_the_current_user",
		"github.list_pull_request_REVIEW_comments_for_the_current_user",
		strings.Repeat("x.", 60) + "y",
	}
	document := new(Document)
	for _, id := range ids {
		document.Tools = append(document.Tools, Tool{ToolID: id, ExecutionType: MCP})
	}
	rules := New(document)
	for i, id := range ids {
		tool := rules.Tools[id]
		name, full := tool.ListedName(), strings.ReplaceAll(id, ".", "__")
		if (i == 0 && name != full) || (i > 0 && len("mcp__remit__"+name) != 64) {
			t.Errorf("%s is listed as %s", id, name)
		}
		if rules.Listed(OffersTool, name) != tool || rules.Listed(OffersTool, full) != tool {
			t.Errorf("%s is not found as %s and as %s", id, name, full)
		}
	}
	// Users write these names into their clients' permission rules.
	if name := rules.Tools[ids[1]].ListedName(); name != "github__list_p_bda43930_omments_for_the_current_user" {
		t.Errorf("the name has changed to %s", name)
	}
}
