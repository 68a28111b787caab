package registry

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// maxSubjectBytes limits a token's iss and sub, which go into the log. It is the longest SPIFFE id.
	//remit:limit Keys and freezes | bytes | The issuer or the subject of an identity
	maxSubjectBytes = 2048
	// maxIdentityKeys limits the keys that identity providers have vouched for, until they are forgotten.
	//remit:limit Keys and freezes | count | Listed keys of identities | Another gets 429
	maxIdentityKeys = 100_000
)

// jwtLike matches the header and the claims of a JWT.
var jwtLike = regexp.MustCompile(`eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.`)

// issueKey returns the events that give a new secret to the holder of verified tokens, and the key that the secret
// belongs to, with the secret's expiry. The key is created if it is not in memory.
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
	created := &events.KeyCreated{
		Revision: s.revision(events.Actor{}), ExpiresAt: expiry,
		Grant: entitled.Grant, Identity: entitled.Identity, RuleHashes: entitled.RuleHashes, Audience: asked.Audience,
	}
	created.KeyID = keyIDOf(created, s.lastRevocation(created))
	if asked.ForConsole {
		created.KeyID = ident.Derive("key_", created.KeyID+" console")
	}
	problem := cmp.Or(s.checkIdentityKey(created), s.checkTokensAreNewer(&asked, created, now), s.names.check(created))
	if problem == nil && !asked.ForConsole { // The console is where an operator lifts the freeze.
		problem = s.checkNoOtherKeyIsFrozen(created)
	}
	if problem != nil {
		return nil, api.Key{}, problem
	}

	key := s.Key(created.KeyID)
	switch holder := s.KeyWithSecret(asked.SecretSHA256); {
	case !expiry.After(now):
		return nil, api.Key{}, api.CodeUnauthorized.Problemf("the token has expired")
	case asked.SecretSHA256 == "" || (holder != nil && holder != key):
		return nil, api.Key{}, api.CodeInvalid.Problemf("secret_sha256 must be the hash of a new secret")
	case holder != nil: // the command was sent twice
		return nil, describeIssued(key, s.SecretExpiry(key, asked.SecretSHA256), now), nil
	case key == nil && !s.identityKeys.Admits(created.Tenant, maxIdentityKeys):
		return nil, api.Key{}, api.CodeOverloaded.Problemf("%d identities have a key already; try again once some have expired", maxIdentityKeys)
	case key == nil:
		caused = append(caused, created)
		key = &catalog.Key{KeyCreated: created, CreatedAt: now}
	case key.Status(now) == catalog.Revoked:
		return nil, api.Key{}, api.CodeUnauthorized.Problemf("the key of this identity is revoked")
	}
	renewed := &events.KeyRenewed{
		KeyID: key.KeyID, Tenant: key.Tenant, SecretSHA256: asked.SecretSHA256, ExpiresAt: expiry, Audience: asked.Audience,
	}
	return append(caused, renewed), describeIssued(key, expiry, now), nil
}

func describeIssued(key *catalog.Key, secretExpiry, now time.Time) api.Key {
	issued := key.Describe(now)
	issued.Status = catalog.Active
	issued.ExpiresAt = secretExpiry
	return issued
}

// keyIDOf gives one identity the same key at every exchange, until a revocation. Its retries, open approvals and tokens
// therefore survive a renewal, and a new exchange resets no limit that counts for each key.
func keyIDOf(key *events.KeyCreated, revocation catalog.Cutoff) string {
	whole, _ := json.Marshal([]any{key.Grant, key.Identity, key.RuleHashes, key.Audience, revocation.Version}) // only plain values
	return ident.Derive("key_", string(whole))
}

// checkIdentityKey refuses a key that an operator could not have created either, or that could do nothing.
func (s *state) checkIdentityKey(created *events.KeyCreated) error {
	problem := cmp.Or(
		checkSubject(created.Identity.Person), checkSubject(created.Identity.Workload),
		checkGrantIDs(&created.Grant), s.checkGrant(&created.Grant),
	)
	scopes := s.Scopes(&catalog.Key{KeyCreated: created})
	switch {
	case problem != nil:
		return problem
	case jwtLike.MatchString(created.User):
		return api.CodeInvalid.Problemf("the user's name looks like a token, which must not be recorded")
	case created.Audience != api.AudienceAPI && created.Audience != api.AudienceMCP:
		return api.CodeInvalid.Problemf("audience must be %s, or left out", api.AudienceMCP)
	case created.Audience == api.AudienceMCP && (created.Tenant == "" || len(scopes) == 0):
		return api.CodeForbidden.Problemf("the rule for this identity gives only an operator's access, which an MCP client never gets; " +
			"it needs a tenant, and a role with tools")
	case s.isRecovering() && slices.ContainsFunc(scopes, scope.RaisesLimits):
		return api.CodeForbidden.Problemf("the log has lost commits, which may have changed who is an operator; " +
			"identity providers give no operator's key until the root key has lifted the recovery's freeze")
	default:
		return nil
	}
}

// checkSubject refuses an issuer or a subject that must not go into the log. Its errors quote neither.
func checkSubject(who api.Subject) error {
	both := who.Issuer + " " + who.ID
	switch {
	case who == api.Subject{}:
		return nil
	case who.ID == "":
		return api.CodeInvalid.Problemf("the token has no claim sub")
	case len(who.Issuer) > maxSubjectBytes || len(who.ID) > maxSubjectBytes:
		return api.CodeInvalid.Problemf("the token's iss or sub is longer than %d bytes", maxSubjectBytes)
	case !ident.IsPrintable(both):
		return api.CodeInvalid.Problemf("the token's iss and sub must be text without control characters")
	case strings.Contains(both, api.SecretPrefix) || jwtLike.MatchString(both):
		return api.CodeInvalid.Problemf("the token's iss or sub looks like a secret, which must not be recorded")
	default:
		return nil
	}
}

// isRecovering reports whether the freeze that a recovery has set is still in force.
func (s *state) isRecovering() bool {
	return slices.ContainsFunc(s.Freezes, func(freeze *catalog.Freeze) bool { return freeze.All && freeze.By.KeyID == "" })
}
