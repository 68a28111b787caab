package connections

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpauth"
)

const (
	// renewTimeout outlasts the claim of a gateway that has died.
	renewTimeout = catalog.ClaimLifetime + 10*time.Second
	// saveTimeout is how long new tokens wait for the registry. The old refresh token may be spent, so it is generous.
	saveTimeout = time.Hour
	// claimPollInterval is how often a claim that has not ended is checked for having lapsed.
	claimPollInterval = 2 * time.Second
	// forcedInterval is the least time between two refreshes that a server causes by rejecting a token.
	forcedInterval = 30 * time.Second
)

// renew returns tokens that are fresh, and are not the rejected ones. It takes those that another gateway has stored or
// is about to store. Only if there are none does it claim the right to refresh.
func (t *Tokens) renew(rejected string) (*record, error) {
	ctx, cancel := context.WithTimeout(context.Background(), renewTimeout)
	defer cancel()
	t.claimID = cmp.Or(t.claimID, ident.New("clm_"))
	var query commands.TokensQuery
	for {
		stored, err := t.store.read(ctx, query)
		if err != nil {
			return nil, err
		}
		found, err := decode(stored.Tokens)
		if err != nil {
			return nil, err
		}
		query = commands.TokensQuery{ClaimID: t.claimID, Ref: stored.Ref}
		now := time.Now()
		isRejected := found.AccessToken == rejected
		switch {
		case stored.ClaimID == t.claimID:
			t.claimID = ""
			return t.refresh(found, query, isRejected)
		case found.isUsable(rejected, now) && (!found.IsDue(now) || !t.hasCurrent()):
			return found, nil
		case isRejected && !found.HasExpired(now) && now.Sub(found.ForcedAt) < forcedInterval:
			return nil, errRejected
		case stored.ClaimID != "":
			t.store.awaitClaim(ctx, stored.ClaimID)
		}
	}
}

func (t *Tokens) hasCurrent() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current != nil
}

// refresh uses a claim. New tokens are used only once the registry has stored them.
func (t *Tokens) refresh(old *record, claim commands.TokensQuery, isForced bool) (*record, error) {
	outcome := commands.RefreshOutcome{TokensQuery: claim}
	if !t.refreshing.TryRLock() {
		return nil, cmp.Or(t.store.endRefresh(outcome), errors.New("this gateway is stopping"))
	}
	defer t.refreshing.RUnlock()

	ctx := context.Background() // Each request has its own timeout.
	credential := t.credential()
	old.Client = withCurrentSecret(old.Client, credential)
	grant, err := old.Refresh(ctx)
	if err != nil {
		// A client that the operator has replaced will not come back, whereas a wrong secret will be corrected.
		currentID, _ := mcpauth.SplitCredential(credential)
		isReplaced := errors.Is(err, mcpauth.ErrUnknownClient) && currentID != "" && currentID != old.Client.ID
		outcome.Refused = isReplaced || errors.Is(err, mcpauth.ErrRefused)
		if endErr := t.store.endRefresh(outcome); endErr != nil || !outcome.Refused {
			return nil, cmp.Or(endErr, err)
		}
		return nil, ErrNotConnected
	}

	refreshed := &record{Grant: *grant}
	if isForced {
		refreshed.ForcedAt = time.Now()
	}
	outcome.Tokens = encode(refreshed)
	if err := t.store.endRefresh(outcome); err != nil {
		if errors.Is(err, ErrNotConnected) { // It was closed meanwhile, and nobody else knows these tokens.
			grant.Revoke(ctx)
		}
		return nil, err
	}
	return refreshed, nil
}

// withCurrentSecret gives a client the secret of a credential that names it, so that an operator can rotate the secret.
func withCurrentSecret(client mcpauth.Client, credential string) mcpauth.Client {
	if id, secret := mcpauth.SplitCredential(credential); id == client.ID {
		client.Secret = secret
	}
	return client
}

// registryStore implements store with the registry's commands.
type registryStore struct {
	registry     *edge.Registry
	client       *edge.Client
	connectionID string
}

// isOpen also reports true while the copy is being rebuilt. No call is decided then, and closing would end a session.
func (s registryStore) isOpen() bool {
	isOpen := true
	_ = s.registry.Peek(func(registry *catalog.Catalog, now time.Time) error {
		isOpen = registry.OpenConnection(s.connectionID, now) != nil
		return nil
	})
	return isOpen
}

func (s registryStore) read(ctx context.Context, query commands.TokensQuery) (commands.StoredTokens, error) {
	query.ConnectionID = s.connectionID
	stored, err := edge.Send(ctx, s.client, "", commands.ReadTokens, query)
	return stored, notConnectedIfClosed(err)
}

func (s registryStore) endRefresh(outcome commands.RefreshOutcome) error {
	outcome.ConnectionID = s.connectionID
	timeout := catalog.ClaimLifetime
	if outcome.Tokens != nil {
		timeout = saveTimeout
	}
	return notConnectedIfClosed(retry(timeout, func() error {
		_, err := edge.Send(context.Background(), s.client, "", commands.EndRefresh, outcome)
		return err
	}))
}

func (s registryStore) awaitClaim(ctx context.Context, claimID string) {
	ctx, cancel := context.WithTimeout(ctx, claimPollInterval)
	defer cancel()
	hasEnded := func(registry *catalog.Catalog) bool {
		connection := registry.Connection(s.connectionID)
		return connection == nil || connection.ClaimID != claimID
	}
	if s.registry.CatchUp(ctx) != nil || s.registry.Until(ctx, hasEnded) != nil {
		<-ctx.Done() // The caller asks the registry again, but not in a tight loop.
	}
}

func notConnectedIfClosed(err error) error {
	if edge.HasCode(err, api.CodeNotFound) {
		return ErrNotConnected
	}
	return err
}
