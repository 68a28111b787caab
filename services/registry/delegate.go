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

func strongerf(format string, args ...any) error {
	return api.CodeForbidden.Problemf("a key cannot create a stronger one: "+format, args...)
}

// inherit confines a new key to all that its creator is confined to.
// The creator's user and service account only say who it is, and are not handed on.
func inherit(grant *api.Grant, creator *catalog.Key) error {
	bind := func(name string, value *string, bound string) error {
		if *value = cmp.Or(*value, bound); bound != "" && *value != bound {
			return strongerf("this key is confined to the %s %s", name, bound)
		}
		return nil
	}
	return cmp.Or(
		bind("tenant", &grant.Tenant, creator.Tenant), bind("team", &grant.Team, creator.Team),
		bind("workspace", &grant.Workspace, creator.Workspace), bind("customer", &grant.Customer, creator.Customer),
		bind("run", &grant.RunID, creator.RunID),
	)
}

func (s *state) checkNoStronger(grant *api.Grant, creator *catalog.Key) error {
	if creator.Root {
		return nil
	}
	scopes := s.ScopesOf(grant)
	if at := slices.IndexFunc(scopes, scope.IsRootOnly); at >= 0 {
		return strongerf("only the root key grants %s", scopes[at])
	}
	if differing, exceeds := scopes.Exceeds(s.Scopes(creator)); exceeds {
		return strongerf("they would differ in %s", differing)
	}
	for _, id := range grant.MerchantIDs {
		if !slices.Contains(creator.MerchantIDs, id) {
			return strongerf("this key does not have the merchant %s", id)
		}
	}
	if !slices.ContainsFunc(scopes, func(held string) bool { return !scope.IsOperator(held) }) {
		return nil // it makes no calls, and can hand on none
	}
	return cmp.Or(s.checkRoleNoWider(grant, creator), s.checkIdentityNoWider(grant, creator))
}

// checkRoleNoWider refuses a change of role that would shed restrictions, or open a model.
func (s *state) checkRoleNoWider(grant *api.Grant, creator *catalog.Key) error {
	if grant.Role == creator.Role {
		return nil
	}
	if role := s.Policy.Roles[creator.Role]; role != nil && (role.AllowedRiskTiers != nil || len(role.Conditions) > 0 ||
		slices.ContainsFunc(s.Policy.Document.Limits, func(limit policy.Limit) bool { return limit.Match.Role == role.Name })) {
		return strongerf("it would escape the conditions or limits of the role %s", role.Name)
	}
	for _, limit := range s.Policy.Document.Limits {
		if slices.Contains(limit.ExceptRoles, grant.Role) && !slices.Contains(limit.ExceptRoles, creator.Role) {
			return strongerf("it would escape the limit %s", limit.Name)
		}
	}
	callsModels := slices.ContainsFunc(s.ScopesOf(grant), func(held string) bool { return strings.HasPrefix(held, "model:") })
	for _, model := range s.Policy.Document.Models {
		if callsModels && model.AllowedRoles.Allows(grant.Role) && !model.AllowedRoles.Allows(creator.Role) {
			return strongerf("its role may call the model %s", model.ModelID)
		}
	}
	return nil
}

// checkIdentityNoWider refuses a team or user that would open a tool.
// A key that states no user is taken to reach any, since it may assert one or make a key for one. A key that states no team has none.
func (s *state) checkIdentityNoWider(grant *api.Grant, creator *catalog.Key) error {
	scopes := s.ScopesOf(grant)
	for _, listed := range s.Policy.Document.Tools {
		mayCall := func(who *api.Grant) bool {
			return listed.AllowedTeams.Allows(who.Team) && (who.User == "" || listed.AllowedUsers.Allows(who.User))
		}
		if mayCall(grant) && !mayCall(&creator.Grant) && scopes.Access(s.Policy.Tools[listed.ToolID].Scopes[0]) != scope.None {
			return strongerf("its team or user may call %s", listed.ToolID)
		}
	}
	return nil
}
