package issuer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// revoke returns the event that refuses all later uses of a token. It undoes no use, and causes nothing if the token is
// already revoked.
func (s *state) revoke(keyID, nonce string, now time.Time) ([]events.Data, error) {
	visible, err := s.VisibleToken(keyID, nonce, now)
	if err != nil {
		return nil, err
	}
	t := s.tokens[visible.Nonce]
	key := s.Key(keyID)
	if !t.isHeldBy(keyID) && !s.Allows(key, scope.AdminTasks) {
		return nil, api.CodeForbidden.Problemf("this needs the token's key, or one with the scope %s", scope.AdminTasks)
	}
	if t.Revoked {
		return nil, nil
	}
	return []events.Data{&events.TokenRevoked{TokenRef: t.TokenRef, By: key.Actor()}}, nil
}

// isRevoked reports whether a token has been revoked, or is about to be. An open token is revoked by a loss of commits,
// by an operator closing its task, and by the revocation of any key that was given it, since whoever has a token can
// spend it. These count at once, before the issuer has recorded its own token.revoked.
func (s *state) isRevoked(t *token) bool {
	if t.Revoked {
		return true
	}
	if t.Closed {
		return false
	}
	return t.precedesLoss || t.task.IsCancelled() || t.keyRevoked
}

// noteHolder records on a token what can revoke it through a key that has just been given it. If that key has been
// forgotten already, it may have been revoked before.
func (s *state) noteHolder(t *token, keyID string) {
	key := s.Key(keyID)
	if key == nil || s.IsVoided(keyID) {
		t.keyRevoked = true
		return
	}
	if key.User != "" && !slices.Contains(t.users, key.User) {
		t.users = append(t.users, key.User)
	}
	for ancestor := s.Key(key.ParentKeyID); ancestor != nil; ancestor = s.Key(ancestor.ParentKeyID) {
		t.ancestors = append(t.ancestors, ancestor.KeyID)
	}
}

// observeRevocation marks the tokens that a revocation ends.
func (s *state) observeRevocation(targets catalog.Targets) {
	for _, t := range s.unspent.endedBy(targets) {
		t.keyRevoked = true
		s.reschedule(t)
	}
}

// affectedTokens previews a revocation of keys: the tokens that it would end, and the transfers that would stay pending.
func (s *state) affectedTokens(keyID string, revocation catalog.Revocation, now time.Time) (commands.AffectedTokens, error) {
	var affected commands.AffectedTokens
	targets, err := s.WouldRevoke(keyID, revocation, now)
	if err != nil {
		return affected, err
	}
	for _, t := range s.unspent.endedBy(targets) {
		affected.Tokens.Add(t.describe())
	}
	for _, registered := range s.rails {
		for _, transfer := range registered.PendingTransfers(s, targets.KeyIDs) {
			affected.Transfers.Add(transfer)
		}
	}
	return affected, nil
}

// unspentTokens indexes the tokens that are neither closed nor revoked, by the id of each key that was given them and
// then by nonce. With it, revoking a key does not have to scan all tokens.
type unspentTokens map[string]map[string]*token

// update adds or removes a token that has just changed.
func (index unspentTokens) update(t *token) {
	if t.Closed || t.Revoked {
		index.remove(t)
		return
	}
	for _, keyID := range t.holders() {
		if index[keyID] == nil {
			index[keyID] = map[string]*token{}
		}
		index[keyID][t.Nonce] = t
	}
}

func (index unspentTokens) remove(t *token) {
	for _, keyID := range t.holders() {
		delete(index[keyID], t.Nonce)
		if len(index[keyID]) == 0 {
			delete(index, keyID)
		}
	}
}

// endedBy returns the tokens that a revocation ends, each once, in the order of issue.
func (index unspentTokens) endedBy(targets catalog.Targets) []*token {
	var tokens []*token
	for keyID := range targets.KeyIDs {
		tokens = slices.AppendSeq(tokens, maps.Values(index[keyID]))
	}
	if targets.User != nil {
		tokens = append(tokens, index.ofUser(targets.User)...)
	}
	slices.SortFunc(tokens, func(a, b *token) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return slices.Compact(tokens)
}

// ofUser returns the tokens that any key of a revoked user was given. It may return one several times.
func (index unspentTokens) ofUser(revoked *events.UserRevoked) (tokens []*token) {
	for _, held := range index {
		for _, t := range held {
			if slices.ContainsFunc(t.users, func(user string) bool { return revoked.Covers(t.Tenant, user) }) {
				tokens = append(tokens, t)
			}
		}
	}
	return tokens
}
