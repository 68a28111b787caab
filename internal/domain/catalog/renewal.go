package catalog

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// ActiveKeyWithSecret returns the key whose secret has this hash, and the routes that accept the secret. If the key is
// known, but it or the secret is no longer valid, the key is returned together with ErrBadKey.
func (c *Catalog) ActiveKeyWithSecret(hash string, now time.Time) (*Key, api.Audience, error) {
	key, audience := c.KeyWithSecret(hash), api.AudienceAPI
	if secret := c.renewals[hash]; secret != nil {
		key, audience = c.Key(secret.KeyID), secret.Audience
		if !now.Before(secret.ExpiresAt) {
			return key, audience, ErrBadKey
		}
	}
	if key == nil || key.Status(now) != Active {
		return key, audience, ErrBadKey
	}
	return key, audience, nil
}

func (c *Catalog) renewKey(renewed *events.KeyRenewed) {
	at, known := c.byID[renewed.KeyID]
	if !known {
		return
	}
	c.renewals[renewed.SecretSHA256] = renewed
	if key := *c.keys[at]; renewed.ExpiresAt.After(key.ExpiresAt) {
		key.KeyCreated = new(*key.KeyCreated)
		key.ExpiresAt = renewed.ExpiresAt
		c.keys[at] = &key
	}
}
