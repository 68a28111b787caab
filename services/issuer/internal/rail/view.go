package rail

import (
	"iter"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/secrets/signing"
)

// View is the issuer's state as a rail sees it. It is valid only during the call that it was passed to. None of its
// methods changes the state: those that decide something return events, for the caller to record.
type View interface {
	// Registry returns the policy, the keys and the freezes.
	Registry() *catalog.Catalog
	// SigningKeys returns the keys that sign spend tokens.
	SigningKeys() *signing.Keys
	// Rail returns a rail's own state.
	Rail(name api.Rail) Rail

	// Token returns the token with exactly this nonce, or nil. It checks no permission.
	Token(nonce string) *Token
	// HeldToken returns a token that a key has been given and has the scope to spend, and that key.
	// Otherwise it returns the *api.Problem to answer with.
	HeldToken(keyID, nonce string, now time.Time) (*Token, *catalog.Key, error)
	// VisibleToken returns a token that a key has been given or oversees, or else the *api.Problem to answer with.
	VisibleToken(keyID, nonce string, now time.Time) (*Token, error)
	// LapsingTokens yields, in no fixed order, a rail's tokens that have a use which it may still charge or give up.
	LapsingTokens(name api.Rail) iter.Seq[*Token]
	// BlocksSending reports whether the use of a token that is [Token.Unsent] must not be sent now.
	BlocksSending(nonce string) bool

	// Judge applies the issuer's rules to an attempt. A rail does not call it, but [Host.Decide].
	Judge(attempt *Attempt, now time.Time) ([]events.Data, Outcome, error)
	// ForcedUse returns the events for a use of a known token that the rail accepted at some time without asking Remit.
	// The use's Objection says why Remit would have refused the use at that time, if it would have.
	ForcedUse(attempt *Attempt, acceptedAt, now time.Time) []events.Data

	// Report returns the event that passes a rail's record of a charge or a refund to reconciliation. It returns
	// nothing if the amount is zero, or if the record was reported recently.
	Report(name api.Rail, record events.Record) []events.Data
	// IsReported reports whether a record with this id was reported recently.
	IsReported(settlementID string) bool
}

// Attempt is a request to use a token, in the terms that all rails share.
type Attempt struct {
	events.Use
	// Nonce names the token. It is empty if the request has no valid token, or one that the caller may not use.
	Nonce string
	// Holder is the key that makes the attempt, if the token was given to that key. Its freezes apply too.
	// It is nil if a merchant or a card network makes the attempt.
	Holder *catalog.Key
	// Objection is a reason to refuse that only the rail can find, such as a challenge in the wrong currency.
	Objection api.Reason
}

// Outcome is the issuer's decision on an [Attempt].
type Outcome struct {
	api.Redemption
	// Issued holds the token's claims, if the attempt is accepted.
	Issued *events.TokenIssued
	// Used is the event of the accepted use. It is nil for an amount of zero, and for a retry on a rail with
	// [Traits.DiscardsUseEvents].
	Used *events.TokenUsed
	// Stopped is true for a retry of an accepted use whose token has been revoked or frozen since. The first result
	// stands, but the rail must not again hand out anything that moves money.
	Stopped bool
}
