package issuer

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// judgeDespiteChecks is refusalReason for a token whose card a merchant may have checked with a small authorization.
//
// Such a check cannot be told from a small purchase, so it counts as a use. It gives way only to a larger attempt that
// would otherwise be refused, and the events in voided then end it. If the merchant captures both, reconciliation finds
// a charge without a use, as it does for any capture that a merchant forces.
func (s *state) judgeDespiteChecks(t *token, a *rail.Attempt, at time.Time) (voided []events.Data, reason api.Reason) {
	reason = s.refusalReason(t, a, at)
	if a.MayBeCheck || (reason != api.ReasonAlreadyUsed && reason != api.ReasonOverCeiling) {
		return nil, reason
	}
	without := *t
	for _, use := range t.Accepted {
		if use.ID == a.UseID || !t.IsOpenCheck(use.ID) {
			continue
		}
		ended := t.EndUse(use.ID, true)[0]
		voided = append(voided, ended)
		without.Fold(ended)
		if s.refusalReason(&without, a, at) == "" {
			return voided, ""
		}
	}
	return nil, reason
}
