package commands

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// brief is short, so that a service that is stuck does not hold up a revocation.
const brief = time.Second

// These say what a revocation would end, and change nothing.
var (
	FindAffectedTokens = define[catalog.Revocation, AffectedTokens](events.Issuer, "find_affected_tokens", brief)
	FindAffectedVotes  = define[catalog.Revocation, api.Affected[api.CastVote]](events.Approval, "find_affected_votes", brief)
)

// AffectedTokens is the issuer's part of an api.Revocation.
type AffectedTokens struct {
	Tokens    api.Affected[api.Payment]  `json:"tokens"`
	Transfers api.Affected[api.Transfer] `json:"transfers"`
}
