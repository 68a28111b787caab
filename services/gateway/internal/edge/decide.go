package edge

import (
	"context"
	"encoding/json"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// AskFunc asks once for an intent's decision. The functions that wait call it again whenever that may have changed.
type AskFunc func() (api.Decision, error)

// Decide asks authorization for a decision. It waits for the answer even if the context is cancelled: an allow takes a
// hold, and the gateway can only release the hold of a caller that has gone if it learns of the allow.
func (c *Client) Decide(ctx context.Context, keyID string, intent commands.TracedIntent) (api.Decision, error) {
	return Send(context.WithoutCancel(ctx), c, keyID, commands.Decide, intent)
}

// Await asks until an intent is no longer pending, an approver has a question, the timeout passes, the context ends or
// the gateway is stopping. It asks at least once, and returns the last answer.
func (c *Client) Await(ctx context.Context, key events.IntentKey, timeout time.Duration, ask AskFunc) (api.Decision, error) {
	// Registering before the first question means that no notice can be missed in between.
	w := c.waiters.add(key)
	defer c.waiters.remove(w)

	decision, err := ask()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for err == nil && decision.Decision == api.Pending && decision.Reason != api.ReasonClarificationRequested {
		if !c.awaitChange(ctx, w, decision.RegistryVersion) {
			break
		}
		decision, err = ask()
		c.waiters.polling.release()
	}
	return decision, err
}

// ToolCall is a tool call whose caller the gateway keeps waiting while the call is pending. It comes from a hook, from
// an MCP client or from POST /v1/calls.
type ToolCall struct {
	KeyID  string
	Intent commands.TracedIntent
	// Timeout is how long the caller is kept waiting. With 0, a pending decision is returned at once.
	Timeout time.Duration
	// Answer is the caller's answer to an approver's question, or "". ExtractAnswer sets it.
	Answer string
	// OnWait, if set, runs in its own goroutine during the wait. Its context ends with the wait.
	OnWait func(ctx context.Context, message string)

	// WasPending is set by AwaitToolCall if the first decision was pending.
	WasPending bool
}

// AwaitToolCall asks for a call's decision. While that is pending it waits as Await does, after passing on the call's
// answer if an approver has asked a question.
//
// Authorization may join the call to an identical one that is already pending. The call then takes that intent's id,
// so that ask refers to the same intent from its second use on.
func (c *Client) AwaitToolCall(ctx context.Context, call *ToolCall, ask AskFunc) (api.Decision, error) {
	decision, err := ask()
	if err != nil || decision.Decision != api.Pending {
		return decision, err
	}
	call.Intent.IntentID = decision.IntentID
	call.WasPending = true

	hasQuestion := decision.Question != ""
	switch {
	case hasQuestion && call.Answer != "":
		answer := api.Answer{IntentID: decision.IntentID, Text: call.Answer}
		if _, err := SendRaw(ctx, c, call.KeyID, commands.Answer, answer); err != nil {
			return decision, err
		}
	case hasQuestion, call.Timeout == 0, ctx.Err() != nil:
		return decision, nil
	}

	if call.OnWait != nil {
		waiting, stop := context.WithCancel(ctx)
		defer stop()
		go call.OnWait(waiting, "Remit is holding this call: "+string(decision.Reason))
	}
	return c.Await(ctx, events.IntentKey{KeyID: call.KeyID, IntentID: decision.IntentID}, call.Timeout, ask)
}

// ExtractAnswer moves the argument api.AnswerArgument, if it is a non-empty string, from the intent to Answer.
// A model has no other way to answer an approver than to repeat its call with that extra argument.
func (call *ToolCall) ExtractAnswer() {
	var found struct {
		Answer string `json:"remit_answer"`
	}
	if jsonv2.Unmarshal(call.Intent.Arguments, &found) != nil || found.Answer == "" {
		return
	}
	members := preview.Members(call.Intent.Arguments)
	delete(members, api.AnswerArgument)
	call.Answer = found.Answer
	call.Intent.Arguments = EncodeMembers(members)
}

// EncodeMembers returns the JSON object that has these members, sorted by name. Each value must be valid JSON.
func EncodeMembers(members map[string]json.RawMessage) json.RawMessage {
	encoded, _ := jsonv2.Marshal(members, jsonv2.Deterministic(true))
	return encoded
}
