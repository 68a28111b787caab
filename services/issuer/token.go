package issuer

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

var errNoToken = api.CodeNotFound.Problemf("this key has no token with this nonce")

// token is a spend token, from its issue until its task is forgotten. It adds to rail.Token what rails do not need.
type token struct {
	rail.Token
	task *task
	// sharedWith holds the ids of the other keys that have been given the token.
	sharedWith []string
	// ancestors and users are those of the keys that have been given the token. Revoking one of them ends the token, also
	// after the catalog has forgotten the key itself.
	ancestors, users []string
	// keyRevoked is true once one of those keys, ancestors or users has been revoked.
	keyRevoked bool
	// refusals holds the refusals that a retry must get again.
	refusals []*events.TokenRefused
	timer    *schedule.Entry[*token]
	// precedesLoss is true if the log has lost commits since the purchase, so that the token may have had uses of which
	// there is no record.
	precedesLoss bool
}

// holders returns the ids of all keys that have been given the token, and of the keys that delegated to those.
func (t *token) holders() []string {
	return slices.Concat([]string{t.KeyID}, t.sharedWith, t.ancestors)
}

func (t *token) isHeldBy(keyID string) bool {
	return keyID == t.KeyID || slices.Contains(t.sharedWith, keyID)
}

// observeSettlement counts a record, and notes which use it charges. A charge that raises an exception counts too,
// since the rail is done with the use either way.
func (t *token) observeSettlement(recorded *events.SettlementRecorded) {
	t.Fold(recorded)
	use := t.FindUse(cmp.Or(recorded.Record.UseID, recorded.UseID))
	if use != nil && recorded.Record.Type == api.Charge {
		use.ChargeIDs = append(use.ChargeIDs, recorded.Record.SettlementID)
	}
	if recorded.Record.Type == api.Return {
		t.Returns++
	}
}

// observeWithdrawal undoes observeSettlement.
func (t *token) observeWithdrawal(withdrawn *events.SettlementWithdrawn) {
	t.Fold(withdrawn)
	use := t.FindUse(cmp.Or(withdrawn.Record.UseID, withdrawn.UseID))
	if use != nil && withdrawn.Record.Type == api.Charge {
		if at := slices.Index(use.ChargeIDs, withdrawn.Record.SettlementID); at >= 0 {
			use.ChargeIDs = slices.Delete(use.ChargeIDs, at, at+1)
		}
	}
	if withdrawn.Record.Type == api.Return {
		t.Returns--
	}
}

// applyEnded ends a use and its increments.
func (t *token) applyEnded(ended *events.UseEnded) {
	for i := range t.Accepted {
		if use := &t.Accepted[i]; use.ID == ended.UseID {
			use.Ended = true
			use.Voided = ended.VoidedMinor > 0
		}
	}
}

// The methods below find tokens for the rails and the handlers. See rail.View for their contracts.

func (s *state) Token(nonce string) *rail.Token {
	if t := s.tokens[nonce]; t != nil {
		return &t.Token
	}
	return nil
}

func (s *state) HeldToken(keyID, nonce string, now time.Time) (*rail.Token, *catalog.Key, error) {
	key, err := s.Authorize(keyID, catalog.Need{Scope: scope.SpendRequest}, now)
	if err != nil {
		return nil, nil, err
	}
	t := s.tokens[payment.CleanNonce(nonce)]
	if t == nil || !t.isHeldBy(keyID) {
		return nil, nil, errNoToken
	}
	return &t.Token, key, nil
}

func (s *state) VisibleToken(keyID, nonce string, now time.Time) (*rail.Token, error) {
	key, err := s.ActiveKey(keyID, now)
	if err != nil {
		return nil, err
	}
	t := s.tokens[payment.CleanNonce(nonce)]
	if t == nil || !key.Sees(t.Tenant) || (!t.isHeldBy(keyID) && !s.OverseesSpending(key)) {
		return nil, errNoToken
	}
	return &t.Token, nil
}

func (s *state) LapsingTokens(name api.Rail) iter.Seq[*rail.Token] {
	return func(yield func(*rail.Token) bool) {
		for _, t := range s.lapsing {
			if t.Rail == name && !yield(&t.Token) {
				return
			}
		}
	}
}
