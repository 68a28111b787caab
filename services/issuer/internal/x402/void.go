package x402

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// maxVoidedAtOnce limits the signatures that one poll voids, which keeps its commit small. Later polls void the rest.
const maxVoidedAtOnce = 1000

// awaitedTokens returns the tokens with a signature of a payer that may still be submitted, or that has been and is not
// booked yet. They are ordered by the start of their windows.
func awaitedTokens(view rail.View, payer events.Account) []*rail.Token {
	var awaited []*rail.Token
	for token := range view.LapsingTokens(api.RailX402) {
		if token.Accepted[0].Event.Payer == payer {
			awaited = append(awaited, token)
		}
	}
	slices.SortFunc(awaited, func(a, b *rail.Token) int {
		return cmp.Or(a.NotBefore.Compare(b.NotBefore), cmp.Compare(a.Sequence, b.Sequence))
	})
	return awaited
}

// VoidUnused returns the events that free a payer's signatures which expired unused by the time of a final block. All
// payments up to that block must have been reported.
func VoidUnused(view rail.View, payer events.Account, final time.Time) []events.Data {
	var voided []events.Data
	for _, token := range awaitedTokens(view, payer) {
		// The chain goes by the time that was signed, and knows nothing of corrections of Remit's clock.
		signedEnd := cmp.Or(token.Accepted[0].Event.ValidBefore, token.NotAfter.Add(token.MovedBack).Unix())
		if !token.Reported && final.Unix() >= signedEnd && len(voided) < maxVoidedAtOnce {
			voided = append(voided, token.EndUse(useID, true)...)
		}
	}
	return voided
}
