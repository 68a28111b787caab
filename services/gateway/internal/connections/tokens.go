package connections

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpauth"
)

const (
	// retryDelay is the least time between a renewal that failed and the next.
	retryDelay = time.Second
	// maxRemembered is how many of a connection's latest tokens are redacted from what its server sends.
	maxRemembered = 8
)

// ErrNotConnected means that a connection is closed, so its person needs a new link.
var ErrNotConnected = errors.New("the user's account is not connected")

var errRejected = errors.New("it rejects a token that its authorization server has only just issued")

// record is what the registry stores for a connection.
type record struct {
	mcpauth.Grant
	// ForcedAt is set if the tokens were refreshed because the server rejected the ones before.
	ForcedAt time.Time `json:"forced_at,omitzero"`
}

func encode(r *record) []byte {
	encoded, _ := json.Marshal(r) // Its strings came from JSON, a form or the policy.
	return encoded
}

func decode(encoded []byte) (*record, error) {
	r := new(record)
	if json.Unmarshal(encoded, r) != nil {
		return nil, errors.New("the stored tokens are malformed") // The decoder's own error may quote them.
	}
	return r, nil
}

// isUsable reports whether there is an access token that is worth sending. The record may be nil.
func (r *record) isUsable(rejected string, now time.Time) bool {
	return r != nil && r.AccessToken != rejected && !r.HasExpired(now)
}

// store is the registry, as one connection's Tokens need it. Both commands return ErrNotConnected once it is closed.
type store interface {
	// isOpen asks this gateway's copy of the registry.
	isOpen() bool
	read(ctx context.Context, query commands.TokensQuery) (commands.StoredTokens, error)
	// endRefresh retries for as long as a claim lasts, and for longer if the outcome has new tokens.
	endRefresh(outcome commands.RefreshOutcome) error
	// awaitClaim returns when a claim has ended, or after a short time.
	awaitClaim(ctx context.Context, claimID string)
}

// Tokens gives out one connection's access token, and keeps it fresh. It implements mcpclient.UserTokens.
type Tokens struct {
	store store
	// credential returns the server's credential as it is now, or "".
	credential func() string
	refreshing *sync.RWMutex
	// claimID is kept until it has been used, so that a claim whose answer was lost is found again. Only renew uses it.
	claimID string

	mu      sync.Mutex
	current *record
	// last is the renewal that is under way or has ended last. There is only one at a time.
	last       *renewal
	remembered []string
}

// renewal is one attempt to get a usable token. Its other fields can be read once done is closed.
type renewal struct {
	done    chan struct{}
	result  *record
	err     error
	endedAt time.Time
}

// TokensOf returns a source of a connection's access token, which has fetched nothing yet.
func (m *Manager) TokensOf(connection *catalog.Connection, entry *policy.MCPServer) *Tokens {
	return &Tokens{
		store:      registryStore{m.Registry, m.Client, connection.ConnectionID},
		refreshing: &m.refreshing,
		credential: func() string {
			credential, _ := m.credentialOf(entry) // Without it, the stored secret is tried.
			return credential
		},
	}
}

// IsOpen reports whether the connection can still be used, as far as this gateway knows.
func (t *Tokens) IsOpen() bool { return t.store.isOpen() }

// Token returns an access token other than the one that the server has rejected, which may be "". A token that is about
// to expire is still returned, while its successor is fetched.
func (t *Tokens) Token(ctx context.Context, rejected string) (string, error) {
	// The first renewal that it joins may have begun before the token was rejected.
	for range 2 {
		if !t.IsOpen() {
			return "", ErrNotConnected
		}
		usable, pending := t.take(rejected, time.Now())
		if usable != nil {
			return usable.AccessToken, nil
		}
		select {
		case <-pending.done:
		case <-ctx.Done():
			return "", ctx.Err()
		}
		if pending.err != nil {
			return "", pending.err
		}
		if pending.result.AccessToken != rejected {
			return pending.result.AccessToken, nil
		}
	}
	return "", errRejected
}

// take returns the current record if it is usable. If that is not fresh, it also returns a renewal, which it starts
// unless one is under way or has just failed.
func (t *Tokens) take(rejected string, now time.Time) (usable *record, pending *renewal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.isUsable(rejected, now) {
		usable = t.current
	}
	if usable != nil && !usable.IsDue(now) {
		return usable, nil
	}
	if t.last == nil || t.last.mayBeRepeated(now) {
		t.last = &renewal{done: make(chan struct{})}
		go t.run(t.last, rejected)
	}
	return usable, t.last
}

func (r *renewal) mayBeRepeated(now time.Time) bool {
	return !r.endedAt.IsZero() && (r.err == nil || now.Sub(r.endedAt) >= retryDelay)
}

// run carries out a renewal. It does not depend on any caller, so a call that is cancelled cannot lose a rotated token.
func (t *Tokens) run(pending *renewal, rejected string) {
	result, err := t.renew(rejected)
	t.mu.Lock()
	defer t.mu.Unlock()
	pending.result, pending.err, pending.endedAt = result, err, time.Now()
	close(pending.done)
	if errors.Is(err, ErrNotConnected) {
		t.current = nil
	}
	if err != nil {
		return
	}
	t.current = result
	for _, token := range []string{result.AccessToken, result.RefreshToken} {
		others := slices.DeleteFunc(t.remembered, func(other string) bool { return other == token })
		t.remembered = slices.Insert(others[:min(len(others), maxRemembered-1)], 0, token)
	}
}

// Secrets returns the latest tokens. A server may repeat one from earlier in its session, and may be its own
// authorization server.
func (t *Tokens) Secrets() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.remembered)
}
