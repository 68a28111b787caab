package gateway

import (
	"cmp"
	"sync"

	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// revokeKey learns what will end before it ends it. A service that does not answer cannot prevent the revocation.
// The NATS connections of the revoked keys to this gateway are closed before the answer.
func (g *gateway) revokeKey(x *router.Exchange) error {
	asked, err := readRevocation(x)
	if err != nil {
		return err
	}
	var spending commands.AffectedTokens
	var votes api.Affected[api.CastVote]
	var spendingErr, votesErr error
	var asking sync.WaitGroup
	asking.Go(func() { spending, spendingErr = call(g, x, commands.FindAffectedTokens, asked) })
	asking.Go(func() { votes, votesErr = call(g, x, commands.FindAffectedVotes, asked) })
	asking.Wait()

	answer, err := call(g, x, commands.RevokeKey, asked)
	if err != nil {
		return err
	}
	answer.Tokens, answer.Transfers, answer.Votes = spending.Tokens, spending.Transfers, votes
	answer.Tokens.Unknown, answer.Transfers.Unknown, answer.Votes.Unknown = spendingErr != nil, spendingErr != nil, votesErr != nil
	if g.Agents != nil && g.CatchUp(x.Context()) == nil {
		g.dropEndedKeys()
	}
	return x.RespondJSON(answer)
}

func readRevocation(x *router.Exchange) (catalog.Revocation, error) {
	keyID, idErr := readPathID("key_id")(x)
	keepChildren, keepErr := flag(x, "keep_children")
	dryRun, dryRunErr := flag(x, "dry_run")
	return catalog.Revocation{KeyID: keyID, KeepChildren: keepChildren, DryRun: dryRun}, cmp.Or(idErr, keepErr, dryRunErr)
}
