package slack

import (
	"strings"

	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

// addFlows says which flows hold the call, and which calls gave its run their labels. What such a call would leak is in
// its arguments, so the card also says how to read those that it does not show.
func (b *blockBuilder) addFlows(card *channel.Card) {
	if len(card.Flows) == 0 {
		return
	}
	lines := []string{preview.Line("Held by the flow " + strings.Join(card.Flows, " and ") + ", after:")}
	for _, label := range card.Labels {
		lines = append(lines, preview.Line("• "+label.Label+", from "+label.Origin(card.RunID)))
	}
	b.addSection(strings.Join(lines, "\n"), maxSectionLength)
	if len(card.HiddenArguments) > 0 {
		b.addNote("To see all that it would send: remit approvals show " + card.ApprovalID + " --arguments")
	}
}
