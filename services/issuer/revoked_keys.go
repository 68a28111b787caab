package issuer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// unspentTokens holds, for each key, the tokens that it has been given and that are neither closed nor revoked, by their nonces.
type unspentTokens map[string]map[string]*token

func (t *token) holders() []string { return append([]string{t.KeyID}, t.sharedWith...) }

// update is for a token that has just changed.
func (all unspentTokens) update(t *token) {
	if t.Closed || t.Revoked {
		all.remove(t)
		return
	}
	for _, keyID := range t.holders() {
		if all[keyID] == nil {
			all[keyID] = map[string]*token{}
		}
		all[keyID][t.Nonce] = t
	}
}

func (all unspentTokens) remove(t *token) {
	for _, keyID := range t.holders() {
		delete(all[keyID], t.Nonce)
		if len(all[keyID]) == 0 {
			delete(all, keyID)
		}
	}
}

// of returns the tokens of some keys, in the order of issue.
func (all unspentTokens) of(keyIDs map[string]bool) (tokens []*token) {
	for keyID := range keyIDs {
		tokens = slices.AppendSeq(tokens, maps.Values(all[keyID]))
	}
	slices.SortFunc(tokens, func(a, b *token) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(tokens)
}

// affectedTokens returns the tokens that a revocation of keys would end, and the pending transfers that it would leave.
func (s *state) affectedTokens(keyID string, asked catalog.Revocation, now time.Time) (found commands.AffectedTokens, err error) {
	ending, err := s.WouldRevoke(keyID, asked, now)
	if err != nil {
		return found, err
	}
	for _, t := range s.unspent.of(ending) {
		found.Tokens.Add(t.describe())
	}
	for _, t := range s.bank.listed {
		if t.transfer.isPending() && ending[t.transfer.KeyID] && s.tokens[t.Nonce] != nil {
			found.Transfers.Add(s.describeTransfer(t))
		}
	}
	return found, nil
}
