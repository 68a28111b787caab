package catalog

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// At these limits a new secret replaces the key's oldest. Refusing it would let one replica that exchanges in a loop
// lock out all the others, whereas the holder of the oldest secret only has to exchange its token again.
const (
	// MaxSecrets limits the secrets of one key. All the replicas of a workload share a key.
	//remit:limit Keys and freezes | count | Valid secrets of one identity's key | The oldest ends
	MaxSecrets = 10_000
	// maxTenantSecrets limits the secrets of one tenant, except that each key can have minSecrets.
	//remit:limit Keys and freezes | count | Secrets of the identities in one tenant, beyond 4 for each key | A key's new secret ends its oldest
	maxTenantSecrets = 50_000
	minSecrets       = 4
)

// IsRenewable reports whether the key is an identity's, which lasts for as long as its provider keeps vouching for it.
func (k *Key) IsRenewable() bool { return !k.Identity.IsZero() }

// MayHaveBeenRenewed reports whether the key counts as expired only for want of a renewal, which a catalog that is
// behind the log may not have seen yet.
func (k *Key) MayHaveBeenRenewed(now time.Time) bool {
	return hasPassed(k.lapsesAt, now) && !hasPassed(k.ExpiresAt, now) && !k.isRevoked() && !k.isCutShort
}

// ActiveKeyWithSecret returns the key whose secret has this hash, and the routes that accept the secret. If the key is
// known, but it or the secret is no longer valid, the key is returned together with ErrBadKey.
func (c *Catalog) ActiveKeyWithSecret(hash string, now time.Time) (*Key, api.Audience, error) {
	key := c.KeyWithSecret(hash)
	if key == nil {
		return nil, api.AudienceAPI, ErrBadKey
	}
	if key.Status(now) != Active || hasPassed(c.SecretExpiry(key, hash), now) {
		return key, key.Audience, ErrBadKey
	}
	return key, key.Audience, nil
}

// SecretExpiry returns when one of a key's secrets expires, or the zero time for never.
func (c *Catalog) SecretExpiry(key *Key, hash string) time.Time {
	if renewal := c.renewals[hash]; renewal != nil {
		return renewal.ExpiresAt
	}
	return key.ExpiresAt
}

// renewKey adds a secret to a key. An identity's key then lasts as long as that secret, and so do the keys that descend
// from it, unless they have ended: a secret that was handed to a sub-agent never comes back into force.
func (c *Catalog) renewKey(renewed *events.KeyRenewed, now time.Time) {
	key := c.Key(renewed.KeyID)
	if key == nil {
		return
	}
	c.addRenewal(renewed, now)
	if !key.IsRenewable() || (!renewed.ExpiresAt.After(key.ExpiresAt) && !key.isCutShort) {
		return
	}
	c.update(key.KeyID, func(key *Key) {
		key.KeyCreated = key.expiringAt(renewed.ExpiresAt)
		key.isCutShort = false
	})
	for _, child := range c.DelegatedBy(key.KeyID) {
		if !child.HasEnded(now) {
			c.update(child.KeyID, func(child *Key) { child.lapsesAt = renewed.ExpiresAt })
		}
	}
}

// addRenewal indexes a secret, and drops the key's oldest secrets if they have expired or there is no room.
func (x *keyIndex) addRenewal(renewed *events.KeyRenewed, now time.Time) {
	held := x.renewalsOf[renewed.KeyID]
	surplus := 0
	for surplus < len(held) && hasPassed(held[surplus].ExpiresAt, now) {
		surplus++
	}
	if len(held) >= MaxSecrets || (len(held) >= minSecrets && x.renewalCounts[renewed.Tenant] >= maxTenantSecrets) {
		surplus = max(surplus, 1)
	}
	x.dropRenewals(renewed.KeyID, surplus)

	x.renewals[renewed.SecretSHA256] = renewed
	x.renewalsOf[renewed.KeyID] = append(x.renewalsOf[renewed.KeyID], renewed)
	x.renewalCounts[renewed.Tenant]++
}

// dropRenewals removes a number of a key's secrets, oldest first.
func (x *keyIndex) dropRenewals(keyID string, count int) {
	held := x.renewalsOf[keyID]
	for _, renewal := range held[:count] {
		delete(x.renewals, renewal.SecretSHA256)
		x.renewalCounts[renewal.Tenant]--
	}
	x.removals += count
	clear(held[:count])
	if count == len(held) {
		delete(x.renewalsOf, keyID)
	} else {
		x.renewalsOf[keyID] = held[count:]
	}
}

// KeysWithoutRules returns the identities' keys that were given by a rule which a policy does not have.
func (c *Catalog) KeysWithoutRules(rules *policy.Policy) (keys []*Key) {
	inPolicy := map[string]bool{}
	for _, provider := range rules.Document.IdentityProviders {
		for _, rule := range provider.Rules {
			inPolicy[provider.RuleHash(&rule)] = true
		}
	}
	for _, key := range c.keys {
		if slices.ContainsFunc(key.RuleHashes, func(hash string) bool { return !inPolicy[hash] }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// cutShort makes an identity's key expire now. Its secrets and the keys that descend from it end for good, even if the
// key is renewed later.
func (c *Catalog) cutShort(top *Key, now time.Time) {
	c.dropRenewals(top.KeyID, len(c.renewalsOf[top.KeyID]))
	for _, member := range append(c.DelegatedBy(top.KeyID), top) {
		c.update(member.KeyID, func(key *Key) {
			key.isCutShort = true
			if key.ExpiresAt.After(now) {
				key.KeyCreated = key.expiringAt(now)
			}
		})
	}
}

// expiringAt returns a copy of the key's event with another expiry. The event itself is shared, and must not change.
func (k *Key) expiringAt(expiry time.Time) *events.KeyCreated {
	created := *k.KeyCreated
	created.ExpiresAt = expiry
	return &created
}
