package catalog

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// ErrBadKey is the answer to a key that is unknown, expired, suspended or revoked. It does not reveal which.
var ErrBadKey = api.CodeUnauthorized.Problemf(
	"the key is missing, unknown, expired, suspended or revoked; send it as Authorization: Bearer <secret>")

// Key is a key at one registry version. It is immutable: the catalog replaces it with a copy whenever it changes.
type Key struct {
	*events.KeyCreated
	CreatedAt time.Time
	// RevokedVersion is the version that revoked the key, or 0.
	RevokedVersion uint64
	// Suspended is set from a recovery that lost commits until an operator confirms the key.
	Suspended bool
	// voided is set if the key's revocation also ended its tokens and votes. Revocations by early releases did not.
	voided bool
	// signOuts holds the key's most recently ended console sessions, oldest first.
	signOuts []signOut

	// ancestors and chain are set for a delegated key. The ancestors go from the top key down to the parent.
	ancestors []*events.KeyCreated
	chain     events.KeyChain
	// branchCreatedAt is when the top key's child in the chain was created.
	branchCreatedAt time.Time
	// orphaned is set once an ancestor has been revoked.
	orphaned bool
}

// The statuses of a key.
const (
	Active    = "active"
	Expired   = "expired"
	Revoked   = "revoked"
	Suspended = "suspended"
)

// Status returns one of the statuses above. Only an Active key can be used.
func (k *Key) Status(now time.Time) string {
	switch {
	case k.isRevoked():
		return Revoked
	case !k.ExpiresAt.IsZero() && !now.Before(k.ExpiresAt):
		return Expired
	case k.Suspended:
		return Suspended
	default:
		return Active
	}
}

func (k *Key) isRevoked() bool { return k.RevokedVersion != 0 || k.orphaned }

// HasEnded reports whether the key is revoked or has expired, and so can never be used again.
func (k *Key) HasEnded(now time.Time) bool {
	status := k.Status(now)
	return status == Revoked || status == Expired
}

// Describe returns the key as the API shows it.
func (k *Key) Describe(now time.Time) api.Key {
	return api.Key{
		KeyID: k.KeyID, Grant: k.Grant, Delegation: k.Delegation, Identity: k.Identity, Root: k.Root, Status: k.Status(now),
		CreatedBy: k.By.KeyID, CreatedAt: k.CreatedAt, ExpiresAt: k.ExpiresAt,
	}
}

// Actor returns the key as an event names its author.
func (k *Key) Actor() events.Actor {
	return events.Actor{KeyID: k.KeyID, User: k.User, Identity: k.recordedIdentity()}
}

// Sees reports whether a tenant's objects are visible to the key. A key without a tenant sees every tenant.
func (k *Key) Sees(tenant string) bool { return k.Tenant == "" || k.Tenant == tenant }

// Key returns the key with this id, whatever its status, or nil.
func (c *Catalog) Key(id string) *Key { return c.at(c.byID, id) }

// KeyWithSecret returns the key whose secret has this hash, whatever its status, or nil.
func (c *Catalog) KeyWithSecret(hash string) *Key { return c.at(c.bySecret, hash) }

func (c *Catalog) at(index map[string]int, name string) *Key {
	if at, known := index[name]; known {
		return c.keys[at]
	}
	return nil
}

// SignInKey returns the active key with which a person signs in, or nil. If there are several it returns the oldest, so
// that creating another key for the same email cannot redirect that person's sign-in.
func (c *Catalog) SignInKey(email string, now time.Time) *Key {
	for _, at := range c.bySignIn[strings.ToLower(email)] {
		if key := c.keys[at]; key.Status(now) == Active {
			return key
		}
	}
	return nil
}

// KeysAfter returns the keys created after the one with this id, oldest first. For "" or an unknown id it returns all
// keys. The slice is valid until the next Fold.
func (c *Catalog) KeysAfter(id string) []*Key {
	if at, known := c.byID[id]; known {
		return c.keys[at+1:]
	}
	return c.keys
}

func (c *Catalog) addKey(created *events.KeyCreated, now time.Time) {
	c.Version = created.Version
	at := len(c.keys)
	key := &Key{KeyCreated: created, CreatedAt: now}
	if created.ParentKeyID != "" {
		c.linkToParent(key, at)
	}
	c.keys = append(c.keys, key)
	c.byID[created.KeyID] = at
	if created.SecretSHA256 != "" {
		c.bySecret[created.SecretSHA256] = at
	}
	if created.SignIn {
		email := strings.ToLower(created.User)
		c.bySignIn[email] = append(c.bySignIn[email], at)
	}
}
