package registry

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// issueKey returns the events that give a new secret to the holder of verified tokens, and the key that the secret
// belongs to, with the secret's expiry. The key is created if this is its first secret.
func (s *state) issueKey(asked commands.KeyIssue, now time.Time) (caused []events.Data, issued api.Key, err error) {
	if err := identity.CheckTrust(s.Policy, asked.TrustHashes); err != nil {
		return nil, api.Key{}, err
	}
	entitled, err := identity.Entitle(s.Policy, asked.Subject, asked.Actor)
	if err != nil {
		return nil, api.Key{}, err
	}
	expiry := now.Add(entitled.Lifetime)
	if !asked.NotAfter.IsZero() && asked.NotAfter.Before(expiry) {
		expiry = asked.NotAfter
	}

	keyID := keyIDOf(&entitled)
	key := s.Key(keyID)
	if key == nil {
		created := &events.KeyCreated{
			Revision: s.revision(events.Actor{}), KeyID: keyID, ExpiresAt: expiry,
			Grant: entitled.Grant, Identity: entitled.Identity, RuleHashes: entitled.RuleHashes,
		}
		caused = append(caused, created)
		key = &catalog.Key{KeyCreated: created, CreatedAt: now}
	} else if key.Status(now) == catalog.Revoked {
		return nil, api.Key{}, api.CodeForbidden.Problemf("the key of this identity is revoked")
	}
	renewed := &events.KeyRenewed{
		KeyID: keyID, Tenant: key.Tenant, SecretSHA256: asked.SecretSHA256, ExpiresAt: expiry, Audience: asked.Audience,
	}
	issued = key.Describe(now)
	issued.Status = catalog.Active
	issued.ExpiresAt = expiry
	return append(caused, renewed), issued, nil
}

// keyIDOf gives one identity the same key at every exchange. Its retries, open approvals and tokens therefore survive
// a renewal, and a new exchange resets no limit that counts for each key.
func keyIDOf(entitled *identity.Entitlement) string {
	whole, _ := json.Marshal([]any{entitled.Grant, entitled.Identity, entitled.RuleHashes}) // these are only strings
	return ident.Derive("key_", string(whole))
}
