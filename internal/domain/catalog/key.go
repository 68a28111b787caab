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
	// ClaimedBy is the person who signs in to the console as this key, if it was made with --sign-in. The key has a secret
	// too, so this does not show who made a request.
	ClaimedBy api.Subject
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

	// lapsesAt is set for a key that descends from an identity's. It is when that key expires, and moves with each renewal
	// that comes in time.
	lapsesAt time.Time
	// isCutShort is set if a policy or a recovery has made the key expire early. It then has expired on every clock.
	isCutShort bool
	// place orders the keys of a catalog by creation.
	place uint64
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
	case k.isCutShort || hasPassed(k.ExpiresAt, now) || hasPassed(k.lapsesAt, now):
		return Expired
	case k.Suspended:
		return Suspended
	default:
		return Active
	}
}

// hasPassed reports whether a deadline has come. The zero time never does.
func hasPassed(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

// EndsAt returns when the key expires unless a renewal comes first, or the zero time for never. It is before ExpiresAt
// only for a key that descends from an identity's.
func (k *Key) EndsAt() time.Time {
	if !k.lapsesAt.IsZero() && k.lapsesAt.Before(k.ExpiresAt) {
		return k.lapsesAt
	}
	return k.ExpiresAt
}

func (k *Key) isRevoked() bool { return k.RevokedVersion != 0 || k.orphaned }

// HasEnded reports whether the key is revoked or has expired. Only an identity's key can be used again, once renewed.
func (k *Key) HasEnded(now time.Time) bool {
	status := k.Status(now)
	return status == Revoked || status == Expired
}

// HasEnded reports whether the key with this id has ended, or has even been forgotten.
func (c *Catalog) HasEnded(keyID string, now time.Time) bool {
	key := c.Key(keyID)
	return key == nil || key.HasEnded(now)
}

// Describe returns the key as the API shows it.
func (k *Key) Describe(now time.Time) api.Key {
	return api.Key{
		KeyID: k.KeyID, Grant: k.Grant, Delegation: k.Delegation, Identity: k.Identity, Root: k.Root, Status: k.Status(now),
		Audience: k.Audience, CreatedBy: k.By.KeyID, CreatedAt: k.CreatedAt, ExpiresAt: k.ExpiresAt,
	}
}

// Actor returns the key as an event names its author.
func (k *Key) Actor() events.Actor {
	return events.Actor{KeyID: k.KeyID, User: k.User, Identity: k.recordedIdentity()}
}

// Sees reports whether a tenant's objects are visible to the key. A key without a tenant sees every tenant.
func (k *Key) Sees(tenant string) bool { return k.Tenant == "" || k.Tenant == tenant }

// SignInKey returns the active key with which a person signs in, or nil. If there are several it returns the oldest, so
// that creating another key for the same email cannot redirect that person's sign-in.
func (c *Catalog) SignInKey(email string, now time.Time) *Key {
	for _, keyID := range c.bySignIn[strings.ToLower(email)] {
		if key := c.Key(keyID); key.Status(now) == Active {
			return key
		}
	}
	return nil
}

func (c *Catalog) addKey(created *events.KeyCreated, now time.Time) {
	c.Version = created.Version
	key := &Key{KeyCreated: created, CreatedAt: now}
	if created.ParentKeyID != "" {
		c.linkToParent(key)
	}
	c.add(key)
}
