package fakes

import (
	"fmt"
	"strings"
)

const allInput = PlainTokens + CacheReadTokens + CacheWriteTokens

var openAICache = object{"cached_tokens": CacheReadTokens, "cache_write_tokens": CacheWriteTokens}

// Chunk is a piece of a chat stream's text.
func Chunk(text string) map[string]any {
	return object{"id": "c", "object": "chat.completion.chunk", "usage": nil, "choices": []object{{"index": 0, "delta": object{"content": text}}}}
}

func chat(a *answer) {
	usage := object{"prompt_tokens": allInput, "completion_tokens": OutputTokens, "prompt_tokens_details": openAICache}
	if a.request["stream"] != true {
		a.whole(object{"id": "c", "object": "chat.completion", "usage": usage, "choices": []object{{"message": object{"role": "assistant", "content": "Hello"}}}})
		return
	}
	a.event(Chunk("Hel"))
	a.midway()
	a.event(Chunk("lo"))
	if options, _ := a.request["stream_options"].(object); options["include_usage"] == true {
		a.event(object{"id": "c", "object": "chat.completion.chunk", "choices": []object{}, "usage": usage})
	}
	fmt.Fprint(a, "data: [DONE]\n\n")
}

// searches is how often the provider searches the web, if it may.
func (a *answer) searches() int {
	return 2 * strings.Count(fmt.Sprint(a.request["tools"]), "type:web_search")
}

func responses(a *answer) {
	output := []object{{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "Hello"}}}}
	for range a.searches() {
		output = append(output, object{"type": "web_search_call", "status": "completed"})
	}
	response := object{
		"id": "r", "object": "response", "status": "completed", "error": nil, "output": output, "service_tier": "default",
		"usage": object{"input_tokens": allInput, "output_tokens": OutputTokens, "input_tokens_details": openAICache},
	}
	if a.request["stream"] != true {
		a.whole(response)
		return
	}
	a.event(object{"type": "response.created", "response": object{"id": "r", "usage": nil, "output": []object{}}})
	a.event(object{"type": "response.output_text.delta", "delta": "Hel"})
	a.midway()
	a.event(object{"type": "response.output_text.delta", "delta": "lo"})
	a.event(object{"type": "response.completed", "response": response})
}

func embeddings(a *answer) {
	a.whole(object{"object": "list", "data": []object{{"embedding": []float64{0.5}}}, "usage": object{"prompt_tokens": PlainTokens, "total_tokens": PlainTokens}})
}

func messages(a *answer) {
	usage := object{"input_tokens": PlainTokens, "cache_read_input_tokens": CacheReadTokens, "cache_creation_input_tokens": CacheWriteTokens, "output_tokens": 1}
	message := object{"id": "m", "type": "message", "role": "assistant", "content": []object{}, "usage": usage}
	closing := object{"output_tokens": OutputTokens, "server_tool_use": object{"web_search_requests": a.searches()}}
	if a.request["stream"] != true {
		message["content"] = []object{{"type": "text", "text": "Hello"}}
		usage["output_tokens"], usage["server_tool_use"] = closing["output_tokens"], closing["server_tool_use"]
		a.whole(message)
		return
	}
	text := func(piece string) {
		a.event(object{"type": "content_block_delta", "index": 0, "delta": object{"type": "text_delta", "text": piece}})
	}
	a.event(object{"type": "message_start", "message": message})
	a.event(object{"type": "content_block_start", "index": 0, "content_block": object{"type": "text", "text": ""}})
	a.event(object{"type": "ping"})
	text("Hel")
	a.midway()
	text("lo")
	a.event(object{"type": "content_block_stop", "index": 0})
	a.event(object{"type": "message_delta", "delta": object{"stop_reason": "end_turn"}, "usage": closing})
	a.event(object{"type": "message_stop"})
}
