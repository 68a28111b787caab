package suggest

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// Summary says what a suggestion changes, and lists what a person must review. Each line is safe to display.
func Summary(suggestion *api.Suggestion) []string {
	period := fmt.Sprintf("from %s to %s", suggestion.Since.UTC().Format(time.RFC3339), suggestion.Until.UTC().Format(time.RFC3339))
	if suggestion.Tenant != "" {
		period = "of " + preview.Line(suggestion.Tenant) + " " + period
	}
	if suggestion.Calls == 0 {
		return []string{
			"No call " + period + " was allowed, so the policy is unchanged.",
			"Let the agents work under remit observe, or look further back with --since.",
		}
	}
	lines := []string{fmt.Sprintf("Suggested for %s %s.", preview.Count(suggestion.Calls, "call"), period)}
	lines = append(lines, describeEdits(suggestion.Edits)...)
	if suggestion.Refused > 0 {
		lines = append(lines, fmt.Sprintf("The policy would refuse up to %d of the calls, for the reasons below.", suggestion.Refused))
	}
	if suggestion.NeedApproval > 0 {
		lines = append(lines, fmt.Sprintf("%d of the calls would wait for approval.", suggestion.NeedApproval))
	}
	if count := suggestion.UnusedKeyCount; count > 0 {
		const maxShown = 8
		shown := suggestion.UnusedKeys[:min(len(suggestion.UnusedKeys), maxShown)]
		if int64(len(shown)) < count {
			shown = append(shown[:len(shown):len(shown)], "...")
		}
		lines = append(lines, fmt.Sprintf("%s made no call: %s", preview.Count(count, "key"), strings.Join(shown, ", ")))
	}
	if len(suggestion.Review) > 0 {
		lines = append(lines, "", "To review:")
	}
	for _, item := range suggestion.Review {
		lines = append(lines, "- "+describe(item))
	}
	for i, line := range lines {
		lines[i] = preview.Line(line)
	}
	return lines
}

func describeEdits(edits []api.PolicyEdit) (lines []string) {
	counts := map[string]int64{}
	var ended, added []string
	var widened int
	for _, edit := range edits {
		switch edit.Action {
		case api.EditAdd, api.EditAppend:
			counts[cmp.Or(edit.Field, edit.Section)]++
		case api.EditReplace:
			widened++
		case api.EditRemove:
			ended = append(ended, edit.Name)
		}
	}
	for _, noun := range []string{"tool", "model", "scope", "condition", "limit"} {
		if count := counts[noun+"s"]; count > 0 {
			added = append(added, preview.Count(count, noun))
		}
	}
	lines = []string{"It adds " + cmp.Or(strings.Join(added, ", "), "nothing") + "."}
	if widened > 0 {
		lines = append(lines, "It widens "+preview.Count(widened, "condition")+" that an earlier suggestion wrote.")
	}
	if len(ended) > 0 {
		lines = append(lines, "Applying it ends observing for "+shortList(ended)+".")
	}
	return lines
}

func describe(item api.ReviewItem) string {
	switch {
	case item.Reason != "":
		return fmt.Sprintf("%s: %s would be refused (%s). %s", item.Subject, preview.Count(item.Refused, "call"), item.Reason, item.Message)
	case item.Refused > 0:
		return fmt.Sprintf("%s: %s may be refused. %s", item.Subject, preview.Count(item.Refused, "call"), item.Message)
	default:
		return item.Subject + ": " + item.Message
	}
}
