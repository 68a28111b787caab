package fakes

import (
	"fmt"
	"maps"
	"strings"
)

const allInput = PlainTokens + CacheReadTokens + CacheWriteTokens

// The call that a model makes under Script.CallsTool. The tool is expected to answer "sunny".
const toolName, toolArguments = "weather", `{"city":"Oslo"}`

var openAICache = object{"cached_tokens": CacheReadTokens, "cache_write_tokens": CacheWriteTokens}

// with returns a copy of base with more fields.
func with(base, more object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

func (a *reply) id(prefix string) string { return fmt.Sprint(prefix, "_", a.serial) }

// Chunk is a piece of a chat stream's text.
func Chunk(text string) map[string]any {
	return chunk(object{"role": "assistant", "content": text}, nil)
}

func chunk(delta object, finishReason any) object {
	choices := []object{{"index": 0, "delta": delta, "finish_reason": finishReason}}
	return object{"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "gpt-up-2026", "usage": nil, "choices": choices}
}

func chat(a *reply) {
	usage := object{
		"prompt_tokens": allInput, "completion_tokens": OutputTokens,
		"total_tokens": allInput + OutputTokens, "prompt_tokens_details": openAICache,
	}
	message := object{"role": "assistant", "content": "Hello"}
	finishReason := "stop"
	if a.callsTool {
		call := object{"index": 0, "id": a.id("call"), "type": "function", "function": object{"name": toolName, "arguments": toolArguments}}
		message = object{"role": "assistant", "content": nil, "tool_calls": []object{call}}
		finishReason = "tool_calls"
	}
	if a.request["stream"] != true {
		choices := []object{{"index": 0, "message": message, "finish_reason": finishReason}}
		a.writeJSON(object{
			"id": a.id("chatcmpl"), "object": "chat.completion", "created": 1, "model": "gpt-up-2026", "usage": usage, "choices": choices,
		})
		return
	}
	send := func(event object) { a.event(with(event, object{"id": a.id("chatcmpl")})) }
	if a.callsTool {
		send(chunk(message, finishReason))
	} else {
		send(Chunk("Hel"))
		a.midway()
		send(chunk(object{"content": "lo"}, finishReason))
	}
	if options, _ := a.request["stream_options"].(object); options["include_usage"] == true {
		send(with(Chunk(""), object{"choices": []object{}, "usage": usage}))
	}
	fmt.Fprint(a, "data: [DONE]\n\n")
}

// searches returns how many web searches the provider makes: two if the request offers the tool.
func (a *reply) searches() int {
	return 2 * strings.Count(fmt.Sprint(a.request["tools"]), "type:web_search")
}

var responseUsage = object{
	"input_tokens": allInput, "output_tokens": OutputTokens, "total_tokens": allInput + OutputTokens,
	"input_tokens_details": openAICache, "output_tokens_details": object{"reasoning_tokens": 0},
}

func responses(a *reply) {
	text := object{"type": "output_text", "text": "Hello", "annotations": []object{}}
	item := object{"id": a.store(a.id("msg")), "type": "message", "role": "assistant", "status": "completed", "content": []object{text}}
	if a.callsTool {
		item = object{
			"id": a.store(a.id("fc")), "type": "function_call", "status": "completed",
			"call_id": a.id("call"), "name": toolName, "arguments": toolArguments,
		}
	}
	output := []object{item}
	for range a.searches() {
		output = append(output, object{"type": "web_search_call", "status": "completed", "action": object{"type": "search"}})
	}
	response := object{
		"id": a.store(a.id("resp")), "object": "response", "created_at": 1, "model": "gpt-up-2026", "status": "completed", "error": nil,
		"output": output, "service_tier": "default", "usage": responseUsage,
	}
	if a.request["stream"] != true {
		a.writeJSON(response)
		return
	}
	at := object{"item_id": item["id"], "output_index": 0, "content_index": 0}
	a.event(object{
		"type": "response.created", "response": with(response, object{"status": "in_progress", "usage": nil, "output": []object{}}),
	})
	if a.callsTool {
		a.event(object{"type": "response.output_item.added", "output_index": 0, "item": with(item, object{"arguments": ""})})
		a.event(with(at, object{"type": "response.function_call_arguments.delta", "delta": toolArguments}))
	} else {
		a.event(object{"type": "response.output_item.added", "output_index": 0, "item": with(item, object{"content": []object{}})})
		a.event(with(at, object{"type": "response.content_part.added", "part": with(text, object{"text": ""})}))
		a.event(with(at, object{"type": "response.output_text.delta", "delta": "Hel"}))
		a.midway()
		a.event(with(at, object{"type": "response.output_text.delta", "delta": "lo"}))
	}
	a.event(object{"type": "response.output_item.done", "output_index": 0, "item": item})
	a.event(object{"type": "response.completed", "response": response})
}

func compaction(a *reply) {
	output := []object{{"id": a.id("cmp"), "type": "compaction", "encrypted_content": "sealed"}}
	a.writeJSON(object{
		"id": a.store(a.id("resp")), "object": "response.compaction", "created_at": 1, "output": output, "usage": responseUsage,
	})
}

func count(a *reply) { a.writeJSON(object{"input_tokens": allInput}) }

func embeddings(a *reply) {
	var embedding any = []float64{0.5}
	if a.request["encoding_format"] == "base64" {
		embedding = "AAAAPw=="
	}
	data := []object{{"object": "embedding", "index": 0, "embedding": embedding}}
	a.writeJSON(object{"object": "list", "data": data, "usage": object{"prompt_tokens": PlainTokens, "total_tokens": PlainTokens}})
}

func messages(a *reply) {
	usage := object{
		"input_tokens": PlainTokens, "cache_read_input_tokens": CacheReadTokens,
		"cache_creation_input_tokens": CacheWriteTokens, "output_tokens": 1,
	}
	message := object{
		"id": a.id("msg"), "type": "message", "role": "assistant", "model": "claude-up", "content": []object{}, "usage": usage,
	}
	closing := object{"output_tokens": OutputTokens, "server_tool_use": object{"web_search_requests": a.searches()}}
	block := object{"type": "text", "text": "Hello"}
	stopReason := "end_turn"
	if a.callsTool {
		block = object{"type": "tool_use", "id": a.id("toolu"), "name": toolName, "input": object{"city": "Oslo"}}
		stopReason = "tool_use"
	}
	if a.request["stream"] != true {
		a.writeJSON(with(message, object{"content": []object{block}, "stop_reason": stopReason, "usage": with(usage, closing)}))
		return
	}
	start := func(empty object) {
		a.event(object{"type": "content_block_start", "index": 0, "content_block": with(block, empty)})
	}
	delta := func(piece object) { a.event(object{"type": "content_block_delta", "index": 0, "delta": piece}) }
	a.event(object{"type": "message_start", "message": message})
	if a.callsTool {
		start(object{"input": object{}})
		delta(object{"type": "input_json_delta", "partial_json": toolArguments})
	} else {
		start(object{"text": ""})
		a.event(object{"type": "ping"})
		delta(object{"type": "text_delta", "text": "Hel"})
		a.midway()
		delta(object{"type": "text_delta", "text": "lo"})
	}
	a.event(object{"type": "content_block_stop", "index": 0})
	a.event(object{"type": "message_delta", "delta": object{"stop_reason": stopReason}, "usage": closing})
	a.event(object{"type": "message_stop"})
}
