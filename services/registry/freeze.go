package registry

import (
	"cmp"
	"fmt"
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
	// maxFreezes limits the freezes that one tenant's keys can have in force, since every call is checked against all
	// freezes. The keys without a tenant count as one more tenant. A freeze of everything is accepted even beyond the
	// limit.
	//remit:limit Keys and freezes | count | Freezes set by one tenant | Only a freeze of everything is accepted
	maxFreezes = 1000
	// maxReasonBytes limits a freeze's reason.
	//remit:limit Keys and freezes | bytes | The reason for a freeze
	maxReasonBytes = 4096
)

var manageFreezes = catalog.Need{Scope: scope.AdminFreeze}

// freeze returns the freeze.set event for a valid request. The handler adds the freeze's id and the reference to its
// reason.
func (s *state) freeze(keyID string, request api.FreezeRequest, now time.Time) (*events.FreezeSet, error) {
	operator, err := s.Authorize(keyID, manageFreezes, now)
	if err != nil {
		return nil, err
	}
	target := request.FreezeTarget
	inForce := 0
	for _, freeze := range s.Freezes {
		if freeze.CreatorTenant == operator.Tenant {
			inForce++
		}
	}
	switch {
	case strings.TrimSpace(request.Reason) == "" || len(request.Reason) > maxReasonBytes:
		return nil, api.CodeInvalid.Problemf("a freeze needs a reason, of at most %d bytes", maxReasonBytes)
	case target == api.FreezeTarget{}:
		return nil, api.CodeInvalid.Problemf(
			"say what to freeze: tenant, agent, user, customer, key_id, run_id, task_id, tool, model, mcp_server, merchant_id, or all")
	case target.All && target != api.FreezeTarget{All: true}:
		return nil, api.CodeInvalid.Problemf("all stands alone; leave it out to freeze less")
	case operator.Tenant != "" && (target.All || !policy.IsUnsetOr(target.Tenant, operator.Tenant)):
		return nil, api.CodeForbidden.Problemf("this key can freeze only within the tenant %s", operator.Tenant)
	case inForce >= maxFreezes && !target.All:
		return nil, api.CodeConflict.Problemf("%d freezes are in force; lift some first", maxFreezes)
	}
	target.Tenant = cmp.Or(target.Tenant, operator.Tenant)
	set := &events.FreezeSet{Revision: s.revision(operator.Actor()), FreezeTarget: target, VoidsTenantOnly: target.Tenant != ""}
	return set, s.checkTarget(&target, now)
}

// checkTarget refuses a name that Remit knows to be wrong, because such a freeze would seem to work and stop nothing.
// While calls are observed, a tool or model needs no entry to be called, and so needs none to be frozen.
func (s *state) checkTarget(target *api.FreezeTarget, now time.Time) error {
	known := func(field, value string, exists bool) error {
		if err := ident.Check(field, value); err != nil || value == "" || exists {
			return err
		}
		return api.CodeInvalid.Problemf("there is no %s %q to freeze", field, value)
	}
	if strings.Contains(target.Agent, "@") {
		return api.CodeInvalid.Problemf("a freeze stops every version of an agent, so give its id alone")
	}
	key := s.Key(target.KeyID)
	isObserved := s.Policy.ActiveObservations(target.Tenant, now) > 0
	return cmp.Or(
		known("tenant", target.Tenant, s.Policy.Tenants[target.Tenant]),
		known("key_id", target.KeyID, key != nil && policy.IsUnsetOr(target.Tenant, key.Tenant)),
		known("tool", target.Tool, s.Policy.Tools[target.Tool] != nil || isObserved),
		known("model", target.Model, s.Policy.Models[target.Model] != nil || isObserved),
		s.checkUnlisted(target),
		known("mcp_server", target.MCPServer, s.Policy.HasMCPServer(target.MCPServer)),
		known("merchant_id", target.MerchantID, s.Policy.HasMerchant(target.MerchantID)),
		ident.Check("agent", target.Agent), ident.Check("user", target.User), ident.Check("customer", target.Customer),
		ident.Check("run_id", target.RunID), ident.Check("task_id", target.TaskID),
	)
}

// checkUnlisted refuses a name of a tool or model that no observed call can have, because it is a pattern or another
// spelling of a name in the policy.
func (s *state) checkUnlisted(target *api.FreezeTarget) error {
	const misspelled = "there is no %s %q to freeze; the policy has it as %s"
	field, name := s.unlistedIn(target)
	if strings.Contains(name, "*") {
		return api.CodeInvalid.Problemf("a freeze takes the exact name of one %s, and no pattern", field)
	}
	if listed := s.Policy.SpelledAlike(target.Tool); listed != "" && s.Policy.Tools[target.Tool] == nil {
		return api.CodeInvalid.Problemf(misspelled, "tool", target.Tool, listed)
	}
	for _, model := range s.Policy.Document.Models {
		if strings.EqualFold(model.ModelID, target.Model) && s.Policy.Models[target.Model] == nil {
			return api.CodeInvalid.Problemf(misspelled, "model", target.Model, model.ModelID)
		}
	}
	return nil
}

// unlistedIn returns the field and the name of a target's tool or model that has no entry, or two empty strings.
func (s *state) unlistedIn(target *api.FreezeTarget) (field, name string) {
	switch {
	case target.Tool != "" && s.Policy.Tools[target.Tool] == nil:
		return "tool", target.Tool
	case target.Model != "" && s.Policy.Models[target.Model] == nil:
		return "model", target.Model
	default:
		return "", ""
	}
}

// freezeWarning returns what an operator should check about a freeze that has just been set, or "".
func (s *state) freezeWarning(target *api.FreezeTarget) string {
	field, name := s.unlistedIn(target)
	if name == "" {
		return ""
	}
	return fmt.Sprintf("The policy has no %s %q, so Remit cannot check that name. If it is mistyped, the freeze stops nothing.", field, name)
}

// unfreeze returns the event that lifts a freeze, and the freeze itself.
func (s *state) unfreeze(keyID, freezeID string, now time.Time) ([]events.Data, *catalog.Freeze, error) {
	operator, err := s.Authorize(keyID, manageFreezes, now)
	if err != nil {
		return nil, nil, err
	}
	at := slices.IndexFunc(s.Freezes, func(freeze *catalog.Freeze) bool { return freeze.FreezeID == freezeID })
	if at < 0 || !operator.Sees(s.Freezes[at].Tenant) {
		return nil, nil, api.CodeNotFound.Problemf("no freeze with this id is in force")
	}
	freeze := s.Freezes[at]
	if !operator.Sees(freeze.CreatorTenant) {
		return nil, nil, api.CodeForbidden.Problemf("this freeze was set from outside the tenant, and only a key without a tenant can lift it")
	}
	lifted := &events.FreezeLifted{
		Revision: s.revision(operator.Actor()), FreezeID: freezeID, Tenant: freeze.Tenant, VoidsTenantOnly: freeze.Tenant != "",
	}
	return []events.Data{lifted}, freeze, nil
}

// listFreezes returns one page of the freezes in force, oldest first.
func (s *state) listFreezes(keyID string, page commands.Page, now time.Time) (api.List[*catalog.Freeze], error) {
	operator, err := s.Authorize(keyID, manageFreezes, now)
	if err != nil {
		return api.List[*catalog.Freeze]{}, err
	}
	tenant, tenantErr := page.TenantFor(operator.Tenant)
	after, cursorErr := commands.After[uint64](page)
	freezes := slices.DeleteFunc(slices.Clone(s.Freezes), func(freeze *catalog.Freeze) bool {
		return freeze.Version <= after || !policy.IsUnsetOr(tenant, freeze.Tenant)
	})
	return commands.NewList(page, freezes, func(i int) uint64 { return freezes[i].Version }), cmp.Or(tenantErr, cursorErr)
}
