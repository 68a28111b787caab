package registry

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// maxListed limits the scopes, and the merchants, that one key lists. A role can hold any number of scopes.
//
//remit:limit Keys and freezes | count | Scopes on a key
//remit:limit Keys and freezes | count | Merchants on a key
const maxListed = 1000

var manageKeys = catalog.Need{Scope: scope.AdminKeys}

// credentials is the random part of a new key. The handler generates it, so that the rule stays deterministic.
type credentials struct{ keyID, secretSHA256 string }

// createKey returns the key.created event for a valid request. The new key is never stronger than its creator.
func (s *state) createKey(keyID string, request api.KeyRequest, creds credentials, now time.Time) (*events.KeyCreated, error) {
	creator, err := s.Authorize(keyID, manageKeys, now)
	if err != nil {
		return nil, err
	}
	grant := request.Grant
	if err := cmp.Or(checkGrantIDs(&grant), inherit(&grant, creator)); err != nil {
		return nil, err
	}
	if err := s.checkGrant(&grant); err != nil {
		return nil, err
	}
	if err := s.checkNoStronger(&grant, creator); err != nil {
		return nil, err
	}
	expiry, err := s.expiry(request, creator, now)
	if err != nil {
		return nil, err
	}
	return &events.KeyCreated{
		Revision: s.revision(creator.Actor()), KeyID: creds.keyID, SecretSHA256: creds.secretSHA256, Grant: grant, ExpiresAt: expiry,
	}, nil
}

// checkGrantIDs validates the parts of a grant that do not depend on the policy.
func checkGrantIDs(grant *api.Grant) error {
	if grant.SignIn && (grant.User == "" || grant.Agent != "") {
		return api.CodeInvalid.Problemf("a key with sign_in needs a person's email as its user, and no agent")
	}
	if len(grant.Scopes) > maxListed || len(grant.MerchantIDs) > maxListed {
		return api.CodeInvalid.Problemf("a key lists at most %d scopes and %d merchants; a role can hold more scopes", maxListed, maxListed)
	}
	problem := cmp.Or(
		ident.Check("tenant", grant.Tenant), ident.Check("role", grant.Role), ident.Check("user", grant.User),
		ident.Check("agent", grant.Agent), ident.Check("team", grant.Team), ident.Check("workspace", grant.Workspace),
		ident.Check("service_account", grant.ServiceAccount), ident.Check("customer", grant.Customer),
		ident.Check("a merchant id", grant.MerchantIDs...),
	)
	if grant.RunID != "" {
		problem = cmp.Or(problem, ident.RequireInPath("run_id", grant.RunID))
	}
	for _, held := range grant.Scopes {
		pattern, _ := scope.Split(strings.TrimPrefix(held, scope.ToolPrefix))
		problem = cmp.Or(problem, ident.Check("a scope", pattern))
	}
	return problem
}

// checkGrant validates a grant against the policy in force.
func (s *state) checkGrant(grant *api.Grant) error {
	for _, held := range grant.Scopes {
		if err := scope.Check(held); err != nil {
			return api.CodeInvalid.Problemf("%q %v", held, err)
		}
	}
	for _, id := range grant.MerchantIDs {
		if !s.Policy.HasMerchant(id) {
			return api.CodeInvalid.Problemf("the policy has no merchant %q", id)
		}
	}
	switch scopes := s.ScopesOf(grant); {
	case grant.Tenant != "" && !s.Policy.Tenants[grant.Tenant]:
		return api.CodeInvalid.Problemf("the policy has no tenant %q", grant.Tenant)
	case grant.Role != "" && s.Policy.Roles[grant.Role] == nil:
		return api.CodeInvalid.Problemf("the policy has no role %q", grant.Role)
	case grant.Role == "" && len(scopes) == 0:
		return api.CodeInvalid.Problemf("a key needs a role or scopes")
	case grant.Tenant == "" && !slices.ContainsFunc(scopes, scope.IsOperator):
		return api.CodeInvalid.Problemf("a key that makes calls needs a tenant")
	case strings.HasPrefix(grant.Agent, "@"):
		return api.CodeInvalid.Problemf("agent must be an id, or id@version")
	case grant.Agent != "" && slices.ContainsFunc(scopes, scope.RaisesLimits):
		return api.CodeInvalid.Problemf("an agent's key cannot have operator scopes with which it could raise its own limits")
	}
	return nil
}

// expiry returns when a new key expires, or the zero time for never. The key can outlive neither its role's max_key_ttl
// nor its creator. A requested ttl that is too long is refused; with no ttl, the key gets the longest life allowed.
func (s *state) expiry(request api.KeyRequest, creator *catalog.Key, now time.Time) (time.Time, error) {
	var ttl time.Duration
	role := s.Policy.Roles[request.Role]
	if role != nil {
		ttl = time.Duration(role.MaxKeyTTL)
	}
	if request.TTL != "" {
		asked, err := policy.ParseDuration(request.TTL)
		switch {
		case err != nil:
			return time.Time{}, api.CodeInvalid.Problemf("ttl %v", err)
		case ttl > 0 && asked > ttl:
			return time.Time{}, api.CodeInvalid.Problemf("ttl is above the max_key_ttl of the role %s, which is %s", role.Name, role.MaxKeyTTL)
		}
		ttl = asked
	}
	switch latest := creator.ExpiresAt; {
	case ttl == 0:
		return latest, nil
	case latest.IsZero() || !now.Add(ttl).After(latest):
		return now.Add(ttl), nil
	case request.TTL == "":
		return latest, nil
	case creator.IsRenewable():
		return time.Time{}, errStrongerf("it would outlive this key, which an identity provider vouches for only until %s; "+
			"create a lasting key with a key that was itself created by an operator, such as the root key", latest.Format(time.RFC3339))
	default:
		return time.Time{}, errStrongerf("it would outlive this key, which expires at %s", latest.Format(time.RFC3339))
	}
}
