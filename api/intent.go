package api

import (
	"encoding/json"
	"time"
)

// Intent asks whether an agent may make one call.
// Where the key states an identity field, the key's value is used and the intent's is ignored.
// Elsewhere the intent's is recorded, and grants something only if the key has the scope assert:user.
type Intent struct {
	// IntentID is the caller's own name for this call. Sending it again is a retry.
	IntentID string `json:"intent_id"`
	// RunID groups the calls of one task or conversation.
	RunID string `json:"run_id"`

	Tool string `json:"tool,omitempty"`
	// Arguments is the JSON object that the tool will be given.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// SchemaHash is the hash of the tool's schema as the caller knows it. Any other than the registered one is denied.
	SchemaHash string `json:"schema_hash,omitempty"`

	// Operation, in place of Tool, asks for a call of Model.
	Operation   Operation `json:"operation,omitempty"`
	InputTokens *int64    `json:"input_tokens,omitzero"`
	// MaxOutputTokens is the model's own maximum if left out.
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero"`
	// WithTools says that the model may call tools, so that this is not the call with which a run wraps up.
	WithTools bool `json:"with_tools,omitzero"`
	// PromptID names the human prompt that a chat call serves. The run's loop depth starts again when it changes.
	PromptID string `json:"prompt_id,omitempty"`

	// Model is the model that is called or, for a tool call, the one that chose the tool.
	Model         string `json:"model,omitempty"`
	User          string `json:"user,omitempty"`
	Workspace     string `json:"workspace,omitempty"`
	Customer      string `json:"customer,omitempty"`
	Agent         Agent  `json:"agent,omitzero"`
	PromptVersion string `json:"prompt_version,omitempty"`
}

// MaxTokens bounds each count of tokens in an Intent or a Usage.
const MaxTokens = 1_000_000_000

// MaxWait is the longest that one request waits for a pending intent.
const MaxWait = 2 * time.Minute

// Agent names the program that asks.
type Agent struct {
	ID      string `json:"id"`
	Version string `json:"version,omitempty"`
}

// Operation is a kind of model call.
type Operation string

// The operations. Each needs the scope "model:" and its name.
const (
	OperationChat       Operation = "chat"
	OperationEmbeddings Operation = "embeddings"
)

// OperationSpend is how the log and the trail mark a SpendRequest. No Intent has it.
const OperationSpend Operation = "spend"
