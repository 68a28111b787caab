package api

import (
	"encoding/json"
	"time"
)

// Intent asks whether an agent may make one call of a tool or a model.
//
// The identity fields are User, Workspace, Customer and Agent. If the key has a value for one, that value is used and
// the intent's is ignored. Otherwise the intent's value is recorded, but it grants something only if the key has the
// scope assert:user.
type Intent struct {
	// IntentID is an idempotency key that the caller chooses for this call. Sending it again is a retry, which gets the
	// first decision.
	IntentID string `json:"intent_id"`
	// RunID groups the calls of one task or conversation.
	RunID string `json:"run_id"`

	// Tool is the id of the tool in the policy. It is empty for a model call.
	Tool string `json:"tool,omitempty"`
	// Arguments is the JSON object that the tool will be given.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// SchemaHash is the hash of the tool's schema as the caller knows it. If it is set and differs from the registered
	// hash, the call is denied.
	SchemaHash string `json:"schema_hash,omitempty"`

	// Operation is set instead of Tool to ask for a call of Model.
	Operation Operation `json:"operation,omitempty"`
	// InputTokens is the size of a model call's input, from which its hold is computed.
	InputTokens *int64 `json:"input_tokens,omitzero"`
	// MaxOutputTokens is the output cap of a model call. It defaults to the model's maximum.
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero"`
	// WithTools says that the model may call tools. Such a call cannot be the wrap-up call that a run may make after it
	// reaches a limit.
	WithTools bool `json:"with_tools,omitzero"`
	// PromptID identifies the human prompt that a chat call serves. The run's loop depth is reset when it changes.
	PromptID string `json:"prompt_id,omitempty"`

	// Model is the model that is called or, for a tool call, the one that chose the tool.
	Model         string `json:"model,omitempty"`
	User          string `json:"user,omitempty"`
	Workspace     string `json:"workspace,omitempty"`
	Customer      string `json:"customer,omitempty"`
	Agent         Agent  `json:"agent,omitzero"`
	PromptVersion string `json:"prompt_version,omitempty"`
}

// MaxTokens limits each token count in an Intent or a Usage.
const MaxTokens = 1_000_000_000

// MaxWait is the longest that one request waits for a pending intent.
//
//remit:limit Requests | duration | The `wait` of one request | A longer one is shortened to this
const MaxWait = 2 * time.Minute

// Agent identifies the program that makes a call.
type Agent struct {
	ID      string `json:"id"`
	Version string `json:"version,omitempty"`
}

// Operation is a kind of model call.
type Operation string

// The operations that an Intent can ask for. Each needs a scope of its name, such as model:chat.
const (
	OperationChat       Operation = "chat"
	OperationEmbeddings Operation = "embeddings"
)

// OperationSpend marks a SpendRequest in the log and in a run's trail. It is not valid in an Intent.
const OperationSpend Operation = "spend"
