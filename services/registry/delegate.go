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
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	defaultDelegationTTL = time.Hour
	// maxRenewedDelegationTTL limits the life of a key that an identity's key delegates. That key has no end while it is
	// renewed, and one of its short-lived secrets must not be worth a lasting one.
	//remit:limit Keys and freezes | duration | The life of a key that an identity's key delegates | A longer ttl is shortened
	maxRenewedDelegationTTL = 24 * time.Hour
	// maxDelegatedScopes limits the scopes that one delegation lists. They are compared with the parent's at each call.
	//remit:limit Keys and freezes | count | Scopes in a delegation
	maxDelegatedScopes = 200
)

// toolsAndModels is what a delegation without scopes gives. As with any delegation, only the part that the parent has
// counts.
var toolsAndModels = scope.Set{scope.ToolPrefix + "*", scope.ModelChat, scope.ModelEmbeddings}

// delegate returns the event that creates a sub-agent's key, and that key. For a retry it returns the key that the
// first request created.
func (s *state) delegate(keyID string, request api.DelegationRequest, creds credentials, now time.Time) ([]events.Data, api.Key, error) {
	parent, err := s.authorizeDelegation(keyID, now)
	if err != nil {
		return nil, api.Key{}, err
	}
	ttl, err := checkDelegationRequest(&request)
	if err != nil {
		return nil, api.Key{}, err
	}
	digest := digestOfDelegation(&request)
	if earlier := s.Key(s.delegations.byRequest[delegationRequest{keyID, request.RequestID}]); earlier != nil {
		if err := checkDelegationRetry(earlier, digest, now); err != nil {
			return nil, api.Key{}, err
		}
		return s.addRetrySecret(earlier, creds), earlier.Describe(now), nil
	}
	if creds.keyID == "" || s.Key(creds.keyID) != nil || s.KeyWithSecret(creds.secretSHA256) != nil {
		return nil, api.Key{}, api.CodeConflict.Problemf("a delegation needs a new key id and a new secret")
	}
	if err := cmp.Or(s.checkParent(parent), s.checkScopesHeld(request.Scopes, parent), s.checkRoomToDelegate(parent, now)); err != nil {
		return nil, api.Key{}, err
	}

	created := &events.KeyCreated{
		Revision: s.revision(parent.Actor()), KeyID: creds.keyID, SecretSHA256: creds.secretSHA256,
		RequestID: request.RequestID, RequestDigest: digest,
		Grant:      delegatedGrant(&request, parent),
		Delegation: api.Delegation{ParentKeyID: parent.KeyID, MaxCostUSD: s.delegatedCap(request.MaxCostUSD, parent)},
		ExpiresAt:  s.delegatedExpiry(ttl, parent, now),
	}
	key := catalog.Key{KeyCreated: created, CreatedAt: now}
	return []events.Data{created}, key.Describe(now), nil
}

// authorizeDelegation returns the key if it may delegate. A person who has signed in needs no scope for that, because a
// delegated key is how `remit exec` gives their agent less than they have. The key that an MCP client holds for them, or a
// workload, is an agent's, and does need it.
func (s *state) authorizeDelegation(keyID string, now time.Time) (*catalog.Key, error) {
	key, err := s.ActiveKey(keyID, now)
	if err != nil {
		return nil, err
	}
	isPersons := key.Identity.Person != api.Subject{} && !key.Identity.ActsForPerson()
	if isPersons && key.Audience == api.AudienceAPI && !key.IsDelegated() {
		return key, nil
	}
	return s.Authorize(keyID, catalog.Need{Scope: scope.Delegate}, now)
}

// checkDelegationRequest validates the parts of a request that do not depend on the parent, and returns its ttl.
func checkDelegationRequest(request *api.DelegationRequest) (time.Duration, error) {
	switch {
	case request.Agent == "":
		return 0, api.CodeInvalid.Problemf("agent is required: give the sub-agent a name, such as researcher")
	case strings.HasPrefix(request.Agent, "@"):
		return 0, api.CodeInvalid.Problemf("agent must be an id, or id@version")
	case request.Scopes != nil && len(request.Scopes) == 0:
		return 0, api.CodeInvalid.Problemf("scopes is empty; list some, or leave it out to pass on all of this key's tools and models")
	case len(request.Scopes) > maxDelegatedScopes:
		return 0, api.CodeInvalid.Problemf("a delegation lists at most %d scopes; use a pattern such as tool:crm.*", maxDelegatedScopes)
	}
	named := api.Grant{Agent: request.Agent, Scopes: request.Scopes, RunID: request.RunID}
	if err := cmp.Or(checkGrantIDs(&named), ident.Check("request_id", request.RequestID)); err != nil {
		return 0, err
	}
	for _, asked := range request.Scopes {
		if err := scope.Check(asked); err != nil {
			return 0, api.CodeInvalid.Problemf("%q %v", asked, err)
		}
	}
	if request.TTL == "" {
		return defaultDelegationTTL, nil
	}
	ttl, err := policy.ParseDuration(request.TTL)
	if err != nil {
		return 0, api.CodeInvalid.Problemf("ttl %v", err)
	}
	return ttl, nil
}

// digestOfDelegation returns what tells a retry from another request with the same id, or "" if the request has no id.
func digestOfDelegation(request *api.DelegationRequest) string {
	if request.RequestID == "" {
		return ""
	}
	maxCost := ""
	if request.MaxCostUSD != nil {
		maxCost = request.MaxCostUSD.String()
	}
	return ident.Derive("", append([]string{request.Agent, maxCost, request.TTL, request.RunID}, request.Scopes...)...)
}

// addRetrySecret returns the event that makes a retry's secret valid, if it is not yet. That secret is derived from the
// parent's, and so differs from the first if the parent has been renewed since.
func (s *state) addRetrySecret(earlier *catalog.Key, creds credentials) []events.Data {
	if creds.keyID != earlier.KeyID || s.KeyWithSecret(creds.secretSHA256) != nil {
		return nil
	}
	return []events.Data{&events.KeyRenewed{
		KeyID: earlier.KeyID, Tenant: earlier.Tenant, SecretSHA256: creds.secretSHA256, ExpiresAt: earlier.ExpiresAt,
	}}
}

func checkDelegationRetry(earlier *catalog.Key, digest string, now time.Time) error {
	switch status := earlier.Status(now); {
	case earlier.RequestDigest != digest:
		return api.CodeConflict.Problemf("this request_id was used for another delegation; a retry must be identical")
	case status != catalog.Active:
		return api.CodeConflict.Problemf("the key that this request_id created is %s; a new key needs a new request_id", status)
	default:
		return nil
	}
}

func (s *state) checkParent(parent *catalog.Key) error {
	switch {
	case parent.Tenant == "":
		return api.CodeForbidden.Problemf("this key has no tenant, and so no budgets to pass on; delegate with a key that has one")
	case !s.Policy.Tenants[parent.Tenant]:
		return api.CodeForbidden.Problemf("the tenant %s is no longer in the policy", parent.Tenant)
	case parent.Level() >= api.MaxDelegationLevels:
		return api.CodeForbidden.Problemf("this key is at the last of %d levels of delegation; let an ancestor delegate instead",
			api.MaxDelegationLevels)
	default:
		return nil
	}
}

// checkScopesHeld refuses a scope that the parent cannot pass on. That only tells the caller of its mistake: the catalog
// narrows a child's scopes to its parent's at every call, because the parent's role can change.
func (s *state) checkScopesHeld(asked scope.Set, parent *catalog.Key) error {
	held := s.Scopes(parent)
	for _, one := range asked {
		pattern, _ := scope.Split(one)
		switch access := held.Access(pattern); {
		case scope.IsOperator(one):
			return api.CodeForbidden.Problemf("%s is an operator's scope, which no sub-agent can have", one)
		case asked.Access(pattern) == scope.Blocked:
		case access == scope.None:
			return api.CodeForbidden.Problemf("this key cannot pass on %s, which it does not have in full; GET /v1/me lists its scopes", one)
		case access == scope.Blocked:
			return api.CodeForbidden.Problemf("this key cannot pass on %s, which is blocked for it", one)
		}
	}
	return nil
}

// delegatedGrant returns a child's grant. It has the parent's role and names, so that every rule for them holds.
func delegatedGrant(request *api.DelegationRequest, parent *catalog.Key) api.Grant {
	scopes := request.Scopes
	if scopes == nil {
		scopes = slices.Clone(toolsAndModels)
	}
	return api.Grant{
		Tenant: parent.Tenant, Role: parent.Role, User: parent.User, Team: parent.Team, Workspace: parent.Workspace,
		ServiceAccount: parent.ServiceAccount, Customer: parent.Customer,
		Agent: request.Agent, Scopes: scopes, RunID: cmp.Or(parent.RunID, request.RunID),
	}
}

// delegatedCap returns the cap that was asked for, lowered to the least of the ancestors' caps. It may be nil.
func (s *state) delegatedCap(asked *api.USD, parent *catalog.Key) *api.USD {
	for key := parent; asked != nil && key != nil; key = s.Key(key.ParentKeyID) {
		if key.MaxCostUSD != nil && *key.MaxCostUSD < *asked {
			asked = key.MaxCostUSD
		}
	}
	return asked
}

// delegatedExpiry returns when a child expires. A ttl that is too long is shortened and not refused, because a parent
// seldom knows how much of its own life is left.
func (s *state) delegatedExpiry(ttl time.Duration, parent *catalog.Key, now time.Time) time.Time {
	if role := s.Policy.Roles[parent.Role]; role != nil && role.MaxKeyTTL > 0 {
		ttl = min(ttl, time.Duration(role.MaxKeyTTL))
	}
	if parent.IsRenewable() { // the catalog ends the child if the parent is not renewed in time
		return now.Add(min(ttl, maxRenewedDelegationTTL))
	}
	if !parent.ExpiresAt.IsZero() && now.Add(ttl).After(parent.ExpiresAt) {
		return parent.ExpiresAt
	}
	return now.Add(ttl)
}

// listDelegations returns one page of the keys that a key has delegated at any depth, oldest first, whatever their status.
func (s *state) listDelegations(keyID string, page commands.Page, now time.Time) (api.List[api.Key], error) {
	parent, err := s.ActiveKey(keyID, now)
	if err != nil {
		return api.List[api.Key]{}, err
	}
	_, tenantErr := page.TenantFor(parent.Tenant)
	after, cursorErr := commands.After[uint64](page)
	if err := cmp.Or(tenantErr, cursorErr); err != nil {
		return api.List[api.Key]{}, err
	}
	return commands.PageOf(page, s.DelegatedBy(keyID), after, func(key *catalog.Key) uint64 { return key.Version },
		func(*catalog.Key) bool { return true },
		func(key *catalog.Key) api.Key { return key.Describe(now) }), nil
}
