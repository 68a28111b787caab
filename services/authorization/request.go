package authorization

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// request is an intent that has been validated, with its arguments parsed.
type request struct {
	commands.TracedIntent
	arguments arguments.Arguments
}

func parseRequest(intent commands.TracedIntent) (*request, error) {
	if err := cmp.Or(checkIDs(&intent.Intent), checkKind(&intent.Intent)); err != nil {
		return nil, err
	}
	parsed, err := arguments.Parse(intent.Arguments)
	if err != nil {
		return nil, api.CodeInvalid.Problemf("the arguments %v", err)
	}
	return &request{intent, parsed}, nil
}

func checkIDs(intent *api.Intent) error {
	if strings.Contains(intent.Agent.ID, "@") {
		return api.CodeInvalid.Problemf("agent.id cannot have an @; give the version as agent.version")
	}
	return cmp.Or(
		ident.RequireInPath("intent_id", intent.IntentID), ident.RequireInPath("run_id", intent.RunID), ident.Check("tool", intent.Tool),
		ident.Check("model", intent.Model), ident.Check("user", intent.User), ident.Check("workspace", intent.Workspace),
		ident.Check("customer", intent.Customer), ident.Check("agent", intent.Agent.ID, intent.Agent.Version),
		ident.Check("prompt_version", intent.PromptVersion), ident.Check("schema_hash", intent.SchemaHash),
		ident.Check("prompt_id", intent.PromptID),
	)
}

// checkKind checks that an intent is either a tool call or a model call, and has only the fields of its kind.
func checkKind(intent *api.Intent) error {
	switch {
	case (intent.Tool == "") == (intent.Operation == ""):
		return api.CodeInvalid.Problemf("an intent needs either tool or, for a model call, operation")
	case intent.Tool != "" && (intent.InputTokens != nil || intent.MaxOutputTokens != 0 || intent.WithTools || intent.PromptID != ""):
		return api.CodeInvalid.Problemf(
			"input_tokens, max_output_tokens, with_tools and prompt_id belong to a model call, which has operation in place of tool")
	case intent.Tool != "":
		return nil
	case intent.Operation != api.OperationChat && intent.Operation != api.OperationEmbeddings:
		return api.CodeInvalid.Problemf("operation must be chat or embeddings")
	case intent.Model == "" || intent.InputTokens == nil:
		return api.CodeInvalid.Problemf("a model call needs model and input_tokens")
	case min(*intent.InputTokens, intent.MaxOutputTokens) < 0 || max(*intent.InputTokens, intent.MaxOutputTokens) > api.MaxTokens:
		return api.CodeInvalid.Problemf("input_tokens and max_output_tokens must be from 0 to %d", api.MaxTokens)
	default:
		return nil
	}
}

// onlyAsks reports whether the gateway only wants the status of a forwarded call, and will not send it on this answer.
func (r *request) onlyAsks() bool { return r.Proxied != nil && r.Proxied.StatusOnly }

// call returns the request as the log will record it, with the given digest in place of its arguments. It has no id
// yet.
func (r *request) call(registry catalog.Snapshot, key *catalog.Key, digest string) *events.Call {
	var metering events.Metering
	if r.Proxied != nil {
		metering = r.Proxied.Metering
	}
	call := registry.Call(key, &r.Intent, metering)
	call.ArgumentsDigest = digest
	call.Repeats = r.Repeats
	call.TraceID = r.TraceID
	call.PromptID = r.PromptID
	return call
}

// intentOf is the inverse of request.call: it returns an intent that is a retry of the given call. The intent of a
// forwarded call only asks about it.
func intentOf(call *events.Call, arguments []byte) commands.TracedIntent {
	intent := api.Intent{
		IntentID: call.IntentID, RunID: call.RunID, Tool: call.Tool, Arguments: arguments, SchemaHash: call.ClaimedSchemaHash,
		Operation: call.Operation, MaxOutputTokens: call.MaxOutputTokens, WithTools: call.WithTools, PromptID: call.PromptID, Model: call.Model,
		User: call.User, Workspace: call.Workspace, Customer: call.Customer, PromptVersion: call.PromptVersion,
		Agent: api.Agent{ID: call.Agent, Version: call.AgentVersion},
	}
	if call.Operation != "" {
		intent.InputTokens = &call.InputTokens
	}
	traced := commands.TracedIntent{Intent: intent, TraceID: call.TraceID, Repeats: call.Repeats}
	if call.Metering.Forwarded {
		traced.Proxied = &judge.Proxied{Metering: call.Metering, StatusOnly: true}
	}
	return traced
}
