package edge

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/web"
)

// RegistryPollInterval is how often background work looks for a new policy, freeze or revocation. The registry does
// not announce them.
const RegistryPollInterval = time.Second

// Registry is the gateway's read-only copy of the policy, the keys and the freezes, folded from the registry service's
// events. It can lag behind the log, unless a method says that it catches up first.
type Registry struct {
	*runner.Runner[*catalog.Catalog]

	// Passes opens the sealed passes with which the console acts for a person who has signed in.
	Passes seal.Sealer[string]
	// Memory is the process's memory budget for requests.
	Memory *fair.Memory
}

// Authenticate returns the active key that has this secret, or catalog.ErrBadKey. A request with a bad key stops here,
// so it reaches no service and is not logged.
//
// A key that was revoked a moment ago may still pass. That is safe: the service that gets the request either catches up
// with the log first, or has its judgement voided.
//
// An unknown secret may belong to a key that is newer than this copy, so it is looked up again after catching up. So
// is that of a sub-agent whose parent seems to have lapsed, because the parent may just have been renewed.
// Meanwhile the request's memory counts against a small share for unknown keys. The request is nil over NATS.
func (r *Registry) Authenticate(ctx context.Context, secret string, request *http.Request) (*catalog.Key, error) {
	key, err := r.findKey(secret)
	if secret == "" || (key != nil && (err == nil || !key.MayHaveBeenRenewed(r.Now()))) {
		return key, err
	}
	if request != nil {
		claim, err := web.Admit(r.Memory, fair.Keyless("unknown keys"), request)
		defer claim.Release()
		if err != nil {
			return nil, err
		}
	}
	if err := r.CatchUp(ctx); err != nil {
		return nil, err
	}
	return r.findKey(secret)
}

// findKey looks up a key's secret or a console pass. A key that is known but not active is returned together with
// catalog.ErrBadKey.
func (r *Registry) findKey(secret string) (key *catalog.Key, err error) {
	hash := ident.HashSecret(secret)
	err = r.Peek(func(registry *catalog.Catalog, now time.Time) error {
		if pass, isPass := strings.CutPrefix(secret, seal.PassPrefix); isPass {
			if email, genuine := r.Passes.Open(pass, now); genuine {
				key = registry.SignInKey(email, now)
			}
			if key != nil {
				return nil
			}
		}
		var err error
		key, _, err = registry.ActiveKeyWithSecret(hash, now)
		return err
	})
	return key, err
}

// Authorize catches up with the log and checks that a key meets a need. It returns the registry that it checked against.
func (r *Registry) Authorize(ctx context.Context, keyID string, need catalog.Need) (catalog.Snapshot, error) {
	return runner.Read(ctx, r.Runner, func(registry *catalog.Catalog, now time.Time) (catalog.Snapshot, error) {
		_, err := registry.Authorize(keyID, need, now)
		return registry.Snapshot, err
	})
}

// Current returns the policy and the freezes as this copy has them now. It fails while the copy is being rebuilt.
func (r *Registry) Current() (current catalog.Snapshot, err error) {
	err = r.Peek(func(registry *catalog.Catalog, _ time.Time) error {
		current = registry.Snapshot
		return nil
	})
	return current, err
}

// AwaitsRenewal reports whether a key is an identity's that has expired, and that a new secret would make active again.
func (r *Registry) AwaitsRenewal(keyID string) (awaits bool) {
	_ = r.Peek(func(registry *catalog.Catalog, now time.Time) error {
		key := registry.Key(keyID)
		awaits = key != nil && key.IsRenewable() && key.Status(now) == catalog.Expired
		return nil
	})
	return awaits
}

// Observes reports whether a policy has a key's calls observed just now.
func (r *Registry) Observes(rules *policy.Policy, keyID string) bool {
	if len(rules.Document.Observe) == 0 {
		return false
	}
	key := r.key(keyID)
	return key != nil && rules.ObservesCaller(key.BaseCall(), r.Now())
}

// HasKeyEnded reports whether a key can no longer be used. It reports false while the copy is being rebuilt.
func (r *Registry) HasKeyEnded(keyID string) (ended bool) {
	_ = r.Peek(func(registry *catalog.Catalog, now time.Time) error {
		key := registry.Key(keyID)
		ended = key == nil || key.Status(now) != catalog.Active
		return nil
	})
	return ended
}

// key returns a key, active or not. It returns nil if the key is unknown, or while the copy is being rebuilt.
func (r *Registry) key(keyID string) (key *catalog.Key) {
	_ = r.Peek(func(registry *catalog.Catalog, _ time.Time) error {
		key = registry.Key(keyID)
		return nil
	})
	return key
}
