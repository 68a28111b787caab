package authorization

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/argvalues"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// newKeyID is the id of the key that stands for a role in an explanation. No real key can have it.
const newKeyID = "(new key)"

// parseExplained validates a request for an explanation, and returns the intent that it asks about.
func parseExplained(asked *api.ExplainRequest, newID string) (*request, error) {
	intent := api.Intent{
		IntentID: newID, RunID: cmp.Or(asked.RunID, newID), Tool: asked.Tool, Arguments: asked.Arguments, SchemaHash: asked.SchemaHash,
		Operation: asked.Operation, Model: asked.Model, MaxOutputTokens: asked.MaxOutputTokens, WithTools: asked.WithTools,
		PromptID: asked.PromptID, User: asked.User, Workspace: asked.Workspace, Customer: asked.Customer, Agent: asked.Agent,
	}
	switch {
	case asked.Tool == "" && asked.Model == "":
		return nil, api.CodeInvalid.Problemf("name the tool or the model that would be called")
	case asked.KeyID != "" && asked.Role+asked.Team != "":
		return nil, api.CodeInvalid.Problemf("name either a key or a role; a key has its own role and team")
	case asked.Role == "" && asked.Team != "":
		return nil, api.CodeInvalid.Problemf("a team describes a new key, so it needs a role too")
	case asked.Tool == "":
		intent.Operation = cmp.Or(asked.Operation, api.OperationChat)
		intent.InputTokens = &asked.InputTokens
	case asked.InputTokens != 0:
		intent.InputTokens = &asked.InputTokens // parseRequest refuses it
	}
	if err := cmp.Or(ident.Check("tenant", asked.Tenant), ident.Check("role", asked.Role), ident.Check("team", asked.Team)); err != nil {
		return nil, err
	}
	return parseRequest(commands.TracedIntent{Intent: intent})
}

// explainedKey returns the key whose call is to be explained, if the key that asks may have it explained.
func (s *state) explainedKey(asker *catalog.Key, asked *api.ExplainRequest) (*catalog.Key, error) {
	if !s.ExplainsOthers(asker) {
		return asker, checkOwnQuestion(asker, asked)
	}
	tenant, err := catalog.VisibleTenant(asker.Tenant, asked.Tenant)
	if err != nil {
		return nil, err
	}
	if asked.Role != "" {
		return s.newKeyFor(tenant, asked)
	}
	if asked.KeyID == "" && asker.Tenant == "" {
		return nil, api.CodeInvalid.Problemf("say whose call it would be: name a key by its id, or a tenant and a role")
	}
	key := s.Key(cmp.Or(asked.KeyID, asker.KeyID))
	if key == nil || (tenant != "" && key.Tenant != tenant) {
		return nil, api.CodeNotFound.Problemf("there is no such key; give its id, which remit key list shows, and not its secret")
	}
	return key, nil
}

// checkOwnQuestion lets a key that is not an operator's ask about its own call, with nothing that it could vary in order
// to find out what the rules accept. A real call can be varied too, but each one is recorded.
func checkOwnQuestion(asker *catalog.Key, asked *api.ExplainRequest) error {
	const needs = "needs a key with " + scope.AdminAudit + " or " + scope.AdminPolicy + " that is not an agent's"
	isOwn := cmp.Or(asked.KeyID, asker.KeyID) == asker.KeyID && cmp.Or(asked.Tenant, asker.Tenant) == asker.Tenant && asked.Role == ""
	hasNames := asked.User+asked.Workspace+asked.Customer != "" || asked.Agent != (api.Agent{}) || (asked.Tool != "" && asked.Model != "")
	switch {
	case !isOwn:
		return api.CodeForbidden.Problemf("asking about another key or a role %s", needs)
	case asked.Arguments != nil || asked.SchemaHash != "" || hasNames:
		return api.CodeForbidden.Problemf("asking with arguments or names %s; ask without them, or make the call", needs)
	default:
		return nil
	}
}

// newKeyFor returns a key as it would be if it were created now with a role. The tenant may be "" if there is only one.
func (s *state) newKeyFor(tenant string, asked *api.ExplainRequest) (*catalog.Key, error) {
	if tenants := s.Policy.Document.Tenants; tenant == "" && len(tenants) == 1 {
		tenant = tenants[0].TenantID
	}
	switch {
	case s.Policy.Roles[asked.Role] == nil:
		return nil, api.CodeNotFound.Problemf("the policy in force has no role %s", asked.Role)
	case tenant == "":
		return nil, api.CodeInvalid.Problemf("name the tenant too, since the policy has several and a role can be used in each")
	case !s.Policy.Tenants[tenant]:
		return nil, catalog.ErrNoSuchTenant
	}
	grant := api.Grant{
		Tenant: tenant, Role: asked.Role, Team: asked.Team,
		User: asked.User, Workspace: asked.Workspace, Customer: asked.Customer, Agent: asked.Agent.ID,
	}
	return &catalog.Key{KeyCreated: &events.KeyCreated{KeyID: newKeyID, Grant: grant}}, nil
}

// explain judges the intent check by check, and builds the event that the ledger would read. That event comes from the
// same code as a live call's, so whatever the ledger's rules need of a call is in it.
func (e *evaluation) explain() (explained commands.ExplainedJudgement, err error) {
	var byCheck judge.Explanation
	var found judgement
	if e.call.Tool != "" && e.request.Arguments == nil {
		byCheck = judge.ExplainWithoutArguments(e.Snapshot, e.key, e.call, e.now)
		found.Result = byCheck.Result
		found.values = argvalues.Lacking(e.Policy.ValuesNeeded(e.call), events.ValueUnknown)
		if ceilings := e.Policy.Ceilings(e.call); ceilings != nil && found.Cause == "" {
			found.reduction = &events.Reduction{Ceilings: ceilings}
		}
	} else {
		byCheck = judge.Explain(e.Snapshot, e.key, e.call, e.request.arguments.Values, e.now)
		found = e.evaluate()
		found.values = e.values(e.request.Arguments) // evaluate leaves them out of a denial
	}

	keyCheck := explainKey(e.key, e.now)
	explained.RegistryVersion = e.Version
	explained.Caller = e.call.Caller()
	explained.Checks = append([]api.Check{keyCheck}, byCheck.Checks...)
	if keyCheck.Result == api.CheckFailed {
		found.Denial = &judge.Denial{Reason: keyCheck.Reason, Message: keyCheck.Message}
	}
	if found.Denial != nil {
		explained.Decision = api.Deny
		explained.Reason = found.Denial.Reason
		explained.Message = found.Denial.Message
	}

	// The limits are explained for a denied call too, so that an operator sees all that stands in its way.
	found.Denial = nil
	recorded, err := found.event(e.call, events.Clearance{Cause: found.Cause}, e.now)
	if err != nil {
		return explained, err
	}
	explained.Cleared, _ = recorded[0].(*events.IntentCleared)
	return explained, nil
}

func explainKey(key *catalog.Key, now time.Time) api.Check {
	check := api.Check{Name: "key", Result: api.CheckPassed}
	switch status := key.Status(now); {
	case status != catalog.Active:
		check.Result = api.CheckFailed
		check.Reason = api.ReasonKeyInactive
		check.Message = "The key is " + status + ", so its calls get status 401."
	case key.KeyID == newKeyID:
		check.Result = api.CheckNotApplicable
	case !key.ExpiresAt.IsZero():
		check.Message = "The key is active until " + key.ExpiresAt.UTC().Format(time.RFC3339) + "."
	}
	return check
}
