package catalog

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// BaseCall returns a call that has only the names which the key itself states, such as its tenant, role and user.
func (k *Key) BaseCall() *events.Call {
	agent, _, _ := strings.Cut(k.Top().Agent, "@")
	return &events.Call{
		CallRef: events.CallRef{IntentKey: events.IntentKey{KeyID: k.KeyID}, Tenant: k.Tenant},
		Role:    k.Role, Team: k.Team, Workspace: k.Workspace, User: k.User, Customer: k.Customer, Agent: agent, Chain: k.chain,
		ServiceAccount: k.ServiceAccount, Identity: k.recordedIdentity(),
	}
}

// Call builds the call that a key makes with an intent, at this version of the registry. A name that the key states
// overrides the one that the intent claims.
func (s Snapshot) Call(key *Key, intent *api.Intent, metering events.Metering) *events.Call {
	call := &events.Call{
		CallRef: events.CallRef{
			IntentKey: events.IntentKey{KeyID: key.KeyID, IntentID: intent.IntentID},
			Tenant:    key.Tenant,
			RunID:     cmp.Or(key.RunID, intent.RunID),
		},
		Role:              key.Role,
		Team:              key.Team,
		ServiceAccount:    key.ServiceAccount,
		User:              cmp.Or(key.User, intent.User),
		Workspace:         cmp.Or(key.Workspace, intent.Workspace),
		Customer:          cmp.Or(key.Customer, intent.Customer),
		PromptVersion:     intent.PromptVersion,
		Model:             intent.Model,
		Tool:              intent.Tool,
		ClaimedSchemaHash: intent.SchemaHash,
		Operation:         intent.Operation,
		MaxOutputTokens:   intent.MaxOutputTokens,
		WithTools:         intent.WithTools,
		Chain:             key.chain,
		Metering:          metering,
		RegistryVersion:   s.Version,
		Identity:          key.recordedIdentity(),
	}
	if intent.InputTokens != nil {
		call.InputTokens = *intent.InputTokens
	}
	call.Agent, call.AgentVersion = key.agent(intent.Agent)
	s.MarkNames(key, call)
	return call
}

// Asserted returns which names in a key's call are merely asserted: the caller gave them, and the key does not state
// them. An asserted name grants nothing. A key with the scope assert:user is trusted with all of its names.
func (s Snapshot) Asserted(key *Key, call *events.Call) events.Asserted {
	supplied := key.suppliedNames(call)
	if supplied == (events.Asserted{}) || s.Scopes(key).Has(scope.AssertUser) {
		return events.Asserted{}
	}
	return supplied
}

// MarkNames records in a key's call which of its names are asserted, and which are relayed, at this version.
func (s Snapshot) MarkNames(key *Key, call *events.Call) {
	call.Asserted = s.Asserted(key, call)
	call.Relayed = key.Relayed(call)
}

// Relayed returns which names in the key's call the caller supplied, and the call does not mark as asserted.
func (k *Key) Relayed(call *events.Call) events.Relayed {
	supplied, asserted := k.suppliedNames(call), call.Asserted
	return events.Relayed{
		User:      supplied.User && !asserted.User,
		Customer:  supplied.Customer && !asserted.Customer,
		Workspace: supplied.Workspace && !asserted.Workspace,
		Agent:     supplied.Agent && !asserted.Agent,
	}
}

// suppliedNames returns which names in the key's call come from the caller, and not from the key.
func (k *Key) suppliedNames(call *events.Call) events.Asserted {
	return events.Asserted{
		User:      call.User != "" && k.User == "",
		Customer:  call.Customer != "" && k.Customer == "",
		Workspace: call.Workspace != "" && k.Workspace == "",
		Agent:     call.Agent != "" && k.Top().Agent == "",
		Model:     call.Model != "" && call.Tool != "" && !call.Metering.HidesArguments(),
	}
}

// recordedIdentity returns what the key's calls and actions record of its identity. A sub-agent has its top key's.
func (k *Key) recordedIdentity() events.Identity {
	verified := &k.Top().Identity
	return events.Identity{Person: verified.Person, Workload: verified.Workload, PersonRole: verified.PersonRole, PersonTeam: verified.PersonTeam}
}

// agent returns the agent of the key's call, given the one that the intent claims. If the key states an agent without a
// version, the claimed version counts, unless it is claimed for a different agent. A sub-agent calls as the agent of
// its top key, so that the name which its parent chose grants nothing.
func (k *Key) agent(claimed api.Agent) (id, version string) {
	id, version, _ = strings.Cut(k.Top().Agent, "@")
	switch {
	case id == "":
		return claimed.ID, claimed.Version
	case version == "" && (claimed.ID == "" || claimed.ID == id):
		return id, claimed.Version
	default:
		return id, version
	}
}
