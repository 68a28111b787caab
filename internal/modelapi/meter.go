package modelapi

import (
	"cmp"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Meter follows a provider's answer, to find what it cost. It keeps counts, and none of the content.
type Meter struct {
	plan  *Plan
	usage usage
	// whole is set once the usage is the call's last word.
	whole bool
	// Failure is the provider's message, if it gave up after it had begun to answer.
	Failure string
	// streamed is the bytes of all events, which is more than the tokens that they show.
	streamed int64
	uses     map[string]int64
}

// Meter returns a meter for the answer to this request.
func (p *Plan) Meter() *Meter { return &Meter{plan: p, uses: map[string]int64{}} }

// message is as much of an answer, or of an event of one, as bears on its cost.
type message struct {
	Type        string     `json:"type"`
	Usage       *usage     `json:"usage"`
	ServiceTier string     `json:"service_tier"`
	Choices     []struct{} `json:"choices"`
	Error       *struct {
		Message string `json:"message"`
	} `json:"error"`

	Output  []item `json:"output"`
	Content []item `json:"content"`
	Block   item   `json:"content_block"`

	// Anthropic's first event and OpenAI's last wrap an answer. OpenAI's error event has text under the same name.
	Message  jsontext.Value `json:"message"`
	Response *message       `json:"response"`
}

// item is one thing that the model did.
type item struct {
	Type        string `json:"type"`
	Name        string `json:"name"`
	ServerName  string `json:"server_name"`
	ServerLabel string `json:"server_label"`
}

// The client gets the answer whatever it is like, so its count is not refused for a flaw elsewhere in it.
var tolerant = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ReadBody meters an answer that is one JSON value, without holding it in memory.
func (m *Meter) ReadBody(body io.Reader) {
	var answer message
	if json.UnmarshalRead(body, &answer, tolerant) == nil {
		m.take(&answer)
		m.whole = true
	}
}

// ReadEvent meters the data of one event of a stream. It says whether the client is to get it, and whether it is the last.
func (m *Meter) ReadEvent(data []byte) (forward, last bool) {
	m.streamed += int64(len(data))
	if string(data) == "[DONE]" {
		m.whole = m.whole || m.plan.Endpoint == Chat
		return true, true
	}
	var event message
	if json.Unmarshal(data, &event, tolerant) != nil {
		return true, false
	}
	m.take(&event)
	switch event.Type {
	case "message_start":
		var start message
		if json.Unmarshal(event.Message, &start, tolerant) == nil {
			m.take(&start)
		}
	case "message_delta":
		m.whole = event.Usage != nil
	case "message_stop":
		return true, true
	case "response.completed", "response.incomplete", "response.failed":
		if event.Response != nil {
			m.take(event.Response)
			m.whole = true
		}
		return true, true
	case "error":
		text, _ := jsontext.AppendUnquote(nil, event.Message)
		m.Failure = cmp.Or(m.Failure, string(text), "the provider sent an error event")
	case "":
		if event.Usage != nil && len(event.Choices) == 0 {
			m.whole = true
			return !m.plan.hidesUsage, false
		}
	}
	return true, m.Failure != ""
}

func (m *Meter) take(answer *message) {
	if answer.Usage != nil {
		m.usage.update(answer.Usage)
	}
	m.usage.ServiceTier = cmp.Or(answer.ServiceTier, m.usage.ServiceTier)
	if answer.Error != nil {
		m.Failure = cmp.Or(answer.Error.Message, "the provider reported an error")
	}
	m.count(answer.Block)
	for _, done := range append(answer.Output, answer.Content...) {
		m.count(done)
	}
}

// count notes a run of a hosted tool. Only the request's own tools are counted, which bounds the counts.
func (m *Meter) count(done item) {
	var label string
	switch done.Type {
	case "":
		return
	case "mcp_call", "mcp_tool_use":
		label = "mcp:" + done.ServerLabel + done.ServerName
	case "server_tool_use":
		if label = done.Name; strings.HasSuffix(label, "_code_execution") {
			label = "code_execution"
		}
	default:
		label = strings.TrimSuffix(done.Type, "_call")
	}
	for _, tool := range m.plan.Hosted {
		if tool.label == label {
			m.uses[label]++
			return
		}
	}
}
