package fakes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// ScriptedProvider plays the model of a coding agent, over Anthropic's Messages API and OpenAI's Responses API. It
// answers each request that offers tools with its next turn, and any other request with text.
type ScriptedProvider struct {
	*httptest.Server

	mu sync.Mutex
	// turns and subagentTurns are the replies that are left for the main agent and for its subagents.
	turns, subagentTurns []Turn
	exchanges            []Exchange
}

// Turn is one answer of the model. Without a tool it is the text "Done".
type Turn struct {
	Tool string
	// Namespace is the tool's namespace, if a Responses request offers it in one.
	Namespace string
	// Input is the tool's arguments or, if it is a string, the input of a custom tool.
	Input any
	// Longest makes the answer use all the output tokens that the request allows.
	Longest bool
}

// Exchange is a request that the provider has answered, and what it bills for it.
type Exchange struct {
	Model, Body string
	// The input is always billed as PlainTokens and CacheReadTokens.
	OutputTokens, Searches int64
}

type scriptedRequest struct {
	Model           string `json:"model"`
	Stream          bool   `json:"stream"`
	MaxTokens       int64  `json:"max_tokens"`
	MaxOutputTokens int64  `json:"max_output_tokens"`
	Tools           []struct {
		Type string `json:"type"`
	} `json:"tools"`
	Input []struct {
		Type string `json:"type"`
	} `json:"input"`
}

// SubagentTask is the prompt to give a subagent.
const SubagentTask = "Look around"

// subagentRequest matches that prompt as a message of its own, or the field with which Codex marks a subagent's thread.
var subagentRequest = regexp.MustCompile(`"(text|content)":"` + SubagentTask + `"|"x-openai-subagent"`)

// NewScriptedProvider starts a provider that accepts ProviderKey.
func NewScriptedProvider() *ScriptedProvider {
	p := new(ScriptedProvider)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", p.endpoint("X-Api-Key", streamMessage))
	mux.HandleFunc("POST /v1/responses", p.endpoint("Authorization", streamResponse))
	p.Server = httptest.NewServer(mux)
	return p
}

// Play replaces the turns that are left.
func (p *ScriptedProvider) Play(turns ...Turn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turns = turns
}

// PlaySubagent is Play for the conversations of subagents.
func (p *ScriptedProvider) PlaySubagent(turns ...Turn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subagentTurns = turns
}

// Exchanges returns every request that the provider has answered.
func (p *ScriptedProvider) Exchanges() []Exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.exchanges)
}

func (p *ScriptedProvider) endpoint(keyHeader string, stream func(http.ResponseWriter, string, Turn, Exchange)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request scriptedRequest
		body, err := io.ReadAll(r.Body)
		switch {
		case strings.TrimPrefix(r.Header.Get(keyHeader), "Bearer ") != ProviderKey:
			Refuse(w, http.StatusUnauthorized, "Incorrect API key provided")
		case err != nil || json.Unmarshal(body, &request) != nil || !request.Stream:
			Refuse(w, http.StatusBadRequest, "the body is not a request for a stream")
		default:
			id, turn, exchange := p.next(&request, Exchange{Model: request.Model, Body: string(body)})
			stream(w, id, turn, exchange)
		}
	}
}

func (p *ScriptedProvider) next(request *scriptedRequest, exchange Exchange) (id string, turn Turn, billed Exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	offersTools := len(request.Tools) > 0
	for _, item := range request.Input {
		offersTools = offersTools || item.Type == "additional_tools"
	}
	queue := &p.turns
	if subagentRequest.MatchString(exchange.Body) {
		queue = &p.subagentTurns
	}
	// Claude Code's WebSearch is a request of its own, with nothing but the hosted tool.
	if len(request.Tools) == 1 && strings.HasPrefix(request.Tools[0].Type, "web_search") {
		exchange.Searches = 2
	} else if offersTools && len(*queue) > 0 {
		turn = (*queue)[0]
		*queue = (*queue)[1:]
	}
	exchange.OutputTokens = OutputTokens
	if turn.Longest {
		exchange.OutputTokens = cmp.Or(request.MaxTokens, request.MaxOutputTokens)
	}
	p.exchanges = append(p.exchanges, exchange)
	return fmt.Sprint(len(p.exchanges)), turn, exchange
}

func streamMessage(w http.ResponseWriter, id string, turn Turn, billed Exchange) {
	block := object{"type": "text", "text": ""}
	delta := object{"type": "text_delta", "text": "Done"}
	reason := "end_turn"
	if turn.Tool != "" {
		input, _ := json.Marshal(turn.Input)
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": turn.Tool, "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": string(input)}
		reason = "tool_use"
	}
	Event(w, object{"type": "message_start", "message": object{
		"id": "msg_" + id, "type": "message", "role": "assistant", "model": billed.Model, "content": []object{},
		"usage": object{"input_tokens": PlainTokens, "cache_read_input_tokens": CacheReadTokens, "output_tokens": 1},
	}})
	Event(w, object{"type": "content_block_start", "index": 0, "content_block": block})
	Event(w, object{"type": "content_block_delta", "index": 0, "delta": delta})
	Event(w, object{"type": "content_block_stop", "index": 0})
	Event(w, object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{
		"output_tokens": billed.OutputTokens, "server_tool_use": object{"web_search_requests": billed.Searches},
	}})
	Event(w, object{"type": "message_stop"})
}

func streamResponse(w http.ResponseWriter, id string, turn Turn, billed Exchange) {
	item := object{"id": "item_" + id, "status": "completed"}
	switch input, isCustom := turn.Input.(string); {
	case turn.Tool == "":
		item["type"] = "message"
		item["role"] = "assistant"
		item["content"] = []object{{"type": "output_text", "text": "Done", "annotations": []object{}}}
	case isCustom:
		item["type"] = "custom_tool_call"
		item["call_id"] = "call_" + id
		item["name"] = turn.Tool
		item["input"] = input
	default:
		arguments, _ := json.Marshal(turn.Input)
		item["type"] = "function_call"
		item["call_id"] = "call_" + id
		item["name"] = turn.Tool
		item["arguments"] = string(arguments)
	}
	if turn.Namespace != "" {
		item["namespace"] = turn.Namespace
	}
	response := object{
		"id": "resp_" + id, "object": "response", "created_at": 1, "model": billed.Model, "status": "in_progress", "output": []object{},
	}
	Event(w, object{"type": "response.created", "response": response})
	Event(w, object{"type": "response.output_item.added", "output_index": 0, "item": item})
	if turn.Tool == "" {
		Event(w, object{
			"type": "response.output_text.delta", "item_id": item["id"], "output_index": 0, "content_index": 0, "delta": "Done",
		})
	}
	Event(w, object{"type": "response.output_item.done", "output_index": 0, "item": item})
	const input = PlainTokens + CacheReadTokens
	response["status"] = "completed"
	response["output"] = []object{item}
	response["service_tier"] = "default"
	response["usage"] = object{
		"input_tokens": input, "input_tokens_details": object{"cached_tokens": CacheReadTokens},
		"output_tokens": billed.OutputTokens, "output_tokens_details": object{"reasoning_tokens": 0},
		"total_tokens": input + billed.OutputTokens,
	}
	Event(w, object{"type": "response.completed", "response": response})
}
