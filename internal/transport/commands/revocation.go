package commands

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// previewTimeout is short, so that a stuck service does not hold up a revocation.
const previewTimeout = time.Second

// These commands list what a revocation would end. They change nothing.
var (
	FindAffectedTokens = define[catalog.Revocation, AffectedTokens](events.Issuer, "find_affected_tokens", previewTimeout)
	FindAffectedVotes  = define[catalog.Revocation, api.Affected[api.CastVote]](events.Approval, "find_affected_votes", previewTimeout)
)

// AffectedTokens is the issuer's part of an api.Revocation.
type AffectedTokens struct {
	Tokens    api.Affected[api.Payment]  `json:"tokens"`
	Transfers api.Affected[api.Transfer] `json:"transfers"`
}
