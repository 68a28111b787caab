package commands

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// brief is short, so that a service that is stuck does not hold up a revocation.
const brief = time.Second

// These say what a revocation would end, and change nothing.
var (
	FindAffectedTokens = define[Revocation, AffectedTokens](events.Issuer, "find_affected_tokens", brief)
	FindAffectedVotes  = define[Revocation, api.Affected[api.CastVote]](events.Approval, "find_affected_votes", brief)
)

// Revocation asks for the end of a key and, unless KeepChildren is set, of all the keys that came from it.
type Revocation struct {
	KeyID        string `json:"key_id"`
	KeepChildren bool   `json:"keep_children"`
	DryRun       bool   `json:"dry_run"`
}

// AffectedTokens is the issuer's part of an api.Revocation.
type AffectedTokens struct {
	Tokens    api.Affected[api.Payment]  `json:"tokens"`
	Transfers api.Affected[api.Transfer] `json:"transfers"`
}
