package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

func errStrongerf(format string, args ...any) error {
	return api.CodeForbidden.Problemf("a key cannot create a stronger one: "+format, args...)
}

// inherit confines a new key to the tenant, team, workspace, customer and run of its creator, and refuses a grant that
// names others. The creator's user and service account only identify it, and are not inherited.
func inherit(grant *api.Grant, creator *catalog.Key) error {
	confine := func(name string, value *string, inherited string) error {
		*value = cmp.Or(*value, inherited)
		if inherited != "" && *value != inherited {
			return errStrongerf("this key is confined to the %s %s", name, inherited)
		}
		return nil
	}
	return cmp.Or(
		confine("tenant", &grant.Tenant, creator.Tenant),
		confine("team", &grant.Team, creator.Team),
		confine("workspace", &grant.Workspace, creator.Workspace),
		confine("customer", &grant.Customer, creator.Customer),
		confine("run", &grant.RunID, creator.RunID),
	)
}

// checkNoStronger refuses a grant that could do anything that its creator cannot.
func (s *state) checkNoStronger(grant *api.Grant, creator *catalog.Key) error {
	if creator.Root {
		return nil
	}
	scopes := s.ScopesOf(grant)
	if at := slices.IndexFunc(scopes, scope.IsRootOnly); at >= 0 {
		return errStrongerf("only the root key grants %s", scopes[at])
	}
	// A key that may create keys may also let them delegate, since a sub-agent has no more than its parent.
	held := append(slices.Clip(s.Scopes(creator)), scope.Delegate)
	if differing, exceeds := scopes.Exceeds(held); exceeds {
		return errStrongerf("they would differ in %s", differing)
	}
	for _, id := range grant.MerchantIDs {
		if !slices.Contains(creator.MerchantIDs, id) {
			return errStrongerf("this key does not have the merchant %s", id)
		}
	}
	if !slices.ContainsFunc(scopes, func(held string) bool { return !scope.IsOperator(held) }) {
		return nil // a key with only operator scopes makes no calls, and cannot create a key that does
	}
	return cmp.Or(s.checkRoleNoWider(grant, creator), s.checkIdentityNoWider(grant, creator), s.checkUserStaysLimited(grant, creator))
}

// checkUserStaysLimited refuses a key for another user, or for none, if a limit matches the creator's user.
func (s *state) checkUserStaysLimited(grant *api.Grant, creator *catalog.Key) error {
	if creator.User == "" || grant.User == creator.User {
		return nil
	}
	for _, limit := range s.Policy.Document.Limits {
		if limit.Match.User != "" && limit.Match.CoversUser(creator.User) && policy.IsUnsetOr(limit.Match.Tenant, grant.Tenant) {
			return errStrongerf("it would escape the limit %s, which matches the user %s", limit.Name, creator.User)
		}
	}
	return nil
}

// checkRoleNoWider refuses a change of role that would escape a condition or a limit, or give access to a model.
func (s *state) checkRoleNoWider(grant *api.Grant, creator *catalog.Key) error {
	if grant.Role == creator.Role {
		return nil
	}
	if role := s.Policy.Roles[creator.Role]; role != nil {
		hasLimits := slices.ContainsFunc(s.Policy.Document.Limits, func(limit policy.Limit) bool { return limit.Match.Role == role.Name })
		if hasLimits || role.AllowedRiskTiers != nil || len(role.Conditions) > 0 {
			return errStrongerf("it would escape the conditions or limits of the role %s", role.Name)
		}
	}
	for _, limit := range s.Policy.Document.Limits {
		if slices.Contains(limit.ExceptRoles, grant.Role) && !slices.Contains(limit.ExceptRoles, creator.Role) {
			return errStrongerf("it would escape the limit %s", limit.Name)
		}
	}
	callsModels := slices.ContainsFunc(s.ScopesOf(grant), func(held string) bool { return strings.HasPrefix(held, "model:") })
	for _, model := range s.Policy.Document.Models {
		if callsModels && model.AllowedRoles.Allows(grant.Role) && !model.AllowedRoles.Allows(creator.Role) {
			return errStrongerf("its role may call the model %s", model.ModelID)
		}
	}
	return nil
}

// checkIdentityNoWider refuses a team or user that would give access to a tool which the creator cannot call. A key
// that states no user is assumed to pass any allowed_users, because it may assert a user or create a key for one. A key
// that states no team has none.
func (s *state) checkIdentityNoWider(grant *api.Grant, creator *catalog.Key) error {
	scopes := s.ScopesOf(grant)
	for _, listed := range s.Policy.Document.Tools {
		mayCall := func(who *api.Grant) bool {
			return listed.AllowedTeams.Allows(who.Team) && (who.User == "" || listed.AllowedUsers.Allows(who.User))
		}
		if mayCall(grant) && !mayCall(&creator.Grant) && scopes.Access(s.Policy.Tools[listed.ToolID].Scopes[0]) != scope.None {
			return errStrongerf("its team or user may call %s", listed.ToolID)
		}
	}
	return nil
}
