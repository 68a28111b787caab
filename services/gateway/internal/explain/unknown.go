package explain

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const argumentsUnknown = "No arguments were given, so the rules that read them were not checked."

// unknownArguments says how the call's arguments could still change the decision.
func unknownArguments(checks []api.Check) []string {
	switch {
	case slices.ContainsFunc(checks, func(check api.Check) bool { return check.Result == api.CheckUnknown }):
		return []string{argumentsUnknown}
	case slices.ContainsFunc(checks, func(check api.Check) bool { return check.Name == "request" && check.Result == api.CheckObserved }):
		return []string{"These arguments cannot be sent to the API, so the call is denied if Remit is to make it."}
	default:
		return nil
	}
}

// keyAndRegistry returns an active key and the policy, from the gateway's copy of the registry.
func (h *Handler) keyAndRegistry(keyID string) (key *catalog.Key, rules *policy.Policy, err error) {
	err = h.Registry.Peek(func(registry *catalog.Catalog, now time.Time) (err error) {
		rules = registry.Policy
		key, err = registry.ActiveKey(keyID, now)
		return err
	})
	return key, rules, err
}

// unknownUpstream says what else decides a call if Remit is to make it. An explanation contacts no upstream.
func (h *Handler) unknownUpstream(rules *policy.Policy, call *events.Call) (unknown []string) {
	var variables []string
	tool, model := rules.RulesFor(call.Tool), rules.Models[call.Model]
	switch {
	case tool != nil && rules.HasMCPServer(tool.MCPServer):
		variables = rules.MCPServers[tool.MCPServer].SecretVariablesFor(call.Tenant)
		question := "still has the tool as it is pinned. remit doctor checks that."
		if tool.Unlisted {
			question = "has such a tool. remit mcp review lists its unreviewed tools."
		}
		unknown = append(unknown, "The MCP server "+tool.MCPServer+" was not asked whether it is up, and "+question)
		if rules.MCPServers[tool.MCPServer].IsPerUser() {
			unknown = append(unknown, "It is called with each person's own account, so the call is denied unless the key has a user "+
				"who has connected theirs. remit connections list shows who has.")
		}
	case tool != nil && tool.API != nil:
		variables = []string{tool.API.SecretVariableFor(call.Tenant), tool.API.AddressFor(call.Tenant).Variable}
	case tool != nil && tool.ServerURL != "":
		variables = []string{tool.SecretVariableFor(call.Tenant), tool.AddressFor(call.Tenant).Variable}
	case tool == nil && model != nil && model.BaseURL != "":
		variables = []string{model.SecretVariableFor(call.Tenant), model.AddressFor(call.Tenant).Variable}
		unknown = append(unknown, "Through the model proxy, the hold depends on the request's content, and a limit may lower the "+
			"output cap instead of denying the call.")
		if model.Cloud != "" {
			unknown = append(unknown, "The machine's credentials for "+string(model.Cloud)+" were not fetched. remit doctor checks them.")
		}
	}
	for _, variable := range variables {
		if variable != "" && h.Getenv(variable) == "" {
			unknown = append(unknown, variable+" is not set, so the call is denied if Remit is to make it.")
		}
	}
	return unknown
}
