package fakes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// ProviderKey is the only API key that the fake providers accept.
const ProviderKey = "sk-provider-0123456789"

// The usage that a Provider reports for every call. An embedding has only PlainTokens, and a token count is the sum of
// the three kinds of input.
const (
	PlainTokens, CacheReadTokens, CacheWriteTokens, OutputTokens = 20, 200, 40, 10
)

type object = map[string]any

// Provider speaks OpenAI's and Anthropic's protocols, and answers "Hello" with the models "gpt-up" and "claude-up".
type Provider struct {
	*httptest.Server

	mu       sync.Mutex
	requests int
	received []Received
	script   Script
	// stored has the ids of the responses and items that the provider has stored.
	stored map[string]bool
}

// Received is a request that reached the provider.
type Received struct {
	// Request is the method, the path and the query.
	Request string
	Header  http.Header
	Body    object
}

// Script changes how the provider answers.
type Script struct {
	// Intercept sees each request first, if it is set, and reports whether it has written the response.
	Intercept func(http.ResponseWriter, *http.Request) bool
	// Midway, if set, runs after a stream's first piece of text. It can send more, wait, or panic to cut the connection.
	Midway func(w http.ResponseWriter, r *http.Request)
	// CallsTool makes the model call the tool named weather, unless the request has a tool's result.
	CallsTool bool
	// SkipRecording keeps requests out of Received, for a benchmark that sends many.
	SkipRecording bool
}

// NewProvider starts a provider.
func NewProvider() *Provider {
	p := &Provider{stored: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", p.endpoint(chat, "messages",
		"max_completion_tokens max_tokens n tools tool_choice stream stream_options temperature parallel_tool_calls"))
	mux.HandleFunc("POST /v1/responses", p.endpoint(responses, "input",
		"max_output_tokens tools tool_choice max_tool_calls stream include instructions store text previous_response_id"))
	mux.HandleFunc("POST /v1/responses/compact", p.endpoint(compaction, "", "input instructions previous_response_id"))
	mux.HandleFunc("POST /v1/responses/input_tokens", p.endpoint(count, "", "input instructions tools tool_choice previous_response_id"))
	mux.HandleFunc("POST /v1/messages/count_tokens", p.endpoint(count, "messages", "system tools tool_choice thinking"))
	for _, pattern := range []string{
		"GET /v1/responses/{id}", "POST /v1/responses/{id}/cancel", "GET /v1/responses/{id}/input_items", "DELETE /v1/responses/{id}",
	} {
		mux.HandleFunc(pattern, p.storedResponse)
	}
	mux.HandleFunc("POST /v1/embeddings", p.endpoint(embeddings, "input", "encoding_format"))
	mux.HandleFunc("POST /v1/messages", p.endpoint(messages, "messages max_tokens", "system tools tool_choice fallbacks stream thinking"))
	p.Server = httptest.NewServer(mux)
	return p
}

// SetScript changes how the provider answers from now on.
func (p *Provider) SetScript(script Script) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script = script
}

// Received returns all that has reached the provider.
func (p *Provider) Received() []Received {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.received)
}

// reply writes the response to one call.
type reply struct {
	http.ResponseWriter
	request object
	midway  func()
	// serial makes the ids in this response unique.
	serial    int
	callsTool bool
	store     func(id string) string
}

// endpoint returns a handler that rejects a request unless it has every required field and otherwise only optional
// ones. Both lists are separated by spaces.
func (p *Provider) endpoint(respond func(*reply), required, optional string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body object
		raw, err := io.ReadAll(r.Body)
		if err != nil || json.Unmarshal(raw, &body) != nil || r.Header.Get("Content-Type") != "application/json" {
			Refuse(w, http.StatusBadRequest, "the body is not JSON")
			return
		}
		script, serial := p.receive(r, body)
		if script.Intercept != nil && script.Intercept(w, r) {
			return
		}
		if status, problem := checkRequest(r, body, strings.Fields(required), strings.Fields(optional)); problem != "" {
			Refuse(w, status, problem)
			return
		}
		if !p.hasStored(body) {
			Refuse(w, http.StatusNotFound, "no such response or item")
			return
		}
		w.Header().Set("X-Request-Id", "req_1")
		w.Header().Set("Openai-Organization", "org-private")
		hasResult := bytes.Contains(raw, []byte("sunny"))
		respond(&reply{
			ResponseWriter: w,
			request:        body,
			serial:         serial,
			callsTool:      script.CallsTool && !hasResult,
			store:          p.store,
			midway: func() {
				if script.Midway != nil {
					script.Midway(w, r)
				}
			},
		})
	}
}

func (p *Provider) receive(r *http.Request, body object) (script Script, serial int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests++
	if !p.script.SkipRecording {
		p.received = append(p.received, Received{r.Method + " " + r.URL.RequestURI(), r.Header, body})
	}
	return p.script, p.requests
}

func (p *Provider) store(id string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stored[id] = true
	return id
}

// hasStored reports whether the provider has stored every response and item that a request refers to.
func (p *Provider) hasStored(body object) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	items, _ := body["input"].([]any)
	for _, item := range items {
		if fields, _ := item.(object); fields["type"] == "item_reference" && !p.stored[fmt.Sprint(fields["id"])] {
			return false
		}
	}
	return body["previous_response_id"] == nil || p.stored[fmt.Sprint(body["previous_response_id"])]
}

func (p *Provider) storedResponse(w http.ResponseWriter, r *http.Request) {
	p.receive(r, nil)
	switch id := r.PathValue("id"); {
	case r.Header.Get("Authorization") != "Bearer "+ProviderKey:
		Refuse(w, http.StatusUnauthorized, "Incorrect API key provided")
	case !p.hasStored(object{"previous_response_id": id}):
		Refuse(w, http.StatusNotFound, "no such response")
	default:
		(&reply{ResponseWriter: w}).writeJSON(object{
			"id": id, "object": "response", "status": "completed", "output": []object{}, "data": []object{},
		})
	}
}

// checkRequest returns the status and message with which a real provider would reject a request, or an empty message.
func checkRequest(r *http.Request, body object, required, optional []string) (status int, problem string) {
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	model := "gpt-up"
	if strings.HasPrefix(r.URL.Path, "/v1/messages") {
		key = r.Header.Get("X-Api-Key")
		model = "claude-up"
		if r.Header.Get("Anthropic-Version") == "" {
			return http.StatusBadRequest, "anthropic-version: header is required"
		}
	}
	switch {
	case key != ProviderKey:
		return http.StatusUnauthorized, fmt.Sprintf("Incorrect API key provided: %.8s***", key)
	case body["model"] != model:
		return http.StatusNotFound, "no such model"
	case body["stream_options"] != nil && body["stream"] != true:
		return http.StatusBadRequest, "stream_options is only allowed with stream"
	case slices.ContainsFunc(required, func(name string) bool { return body[name] == nil }):
		return http.StatusBadRequest, "a required field is missing"
	}
	for name := range body {
		if name != "model" && !slices.Contains(required, name) && !slices.Contains(optional, name) {
			return http.StatusBadRequest, "unknown parameter " + name
		}
	}
	return 0, ""
}

// Refuse answers with an error in a shape that both providers' SDKs read.
func Refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "api_error", "message": message}})
}

func (a *reply) writeJSON(body object) {
	a.Header().Set("Content-Type", "application/json")
	encoded, _ := json.Marshal(body)
	_, _ = a.Write(encoded)
}

func (a *reply) event(data object) { Event(a.ResponseWriter, data) }

// Event sends one event of a stream, named after its type if it has one.
func Event(w http.ResponseWriter, data object) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name, named := data["type"]; named {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	encoded, _ := json.Marshal(data)
	fmt.Fprintf(w, "data: %s\n\n", encoded)
	_ = http.NewResponseController(w).Flush()
}
