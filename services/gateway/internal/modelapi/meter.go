package modelapi

import (
	"cmp"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/remit-gateway/remit/events"
)

// Meter follows a provider's answer, to find what it cost. It keeps counts and ids, and none of the content.
type Meter struct {
	// Failure is the provider's message, if it gave up after it had begun to answer.
	Failure string
	// ResponseID and Model are as the answer gives them.
	ResponseID, Model string

	plan  *Plan
	usage usage
	// passes has every pass of a model, also those of compaction and of models that declined, which the totals leave out.
	passes []pass
	tiers  tiers
	// final is set once the usage is the call's last word.
	final bool
	// outputBytes is the size of the parts of the answer that carry output, which is more than the tokens that they show.
	outputBytes int64
	// finished is set once a chat stream has said why it ends.
	finished bool
	hosted   hostedRuns
	objects  []events.StoredObject
}

type pass struct {
	usage
	model string
}

// Meter returns a meter for the answer to this request.
func (p *Plan) Meter() *Meter { return &Meter{plan: p} }

// ReadBody meters an answer that is one JSON value. It does not hold embeddings in memory.
func (m *Meter) ReadBody(body io.Reader) {
	kept, err := withoutEmbeddings(body)
	if err != nil {
		return
	}
	answer, err := parse(kept)
	if err != nil {
		return
	}
	m.readAnswer(answer)
	for _, field := range []string{"choices", "output", "content"} {
		if len(answer.at(field).items()) > 0 {
			m.outputBytes += int64(len(answer.at(field).raw()))
		}
	}
	m.final = true
}

// withoutEmbeddings copies a JSON object, but for its member data.
func withoutEmbeddings(body io.Reader) ([]byte, error) {
	decoder, kept := jsontext.NewDecoder(transform.NewReader(body, unicode.UTF8BOM.NewDecoder()), tolerant...), []byte(`{"":0`)
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		var name, value jsontext.Value
		if name, err = decoder.ReadValue(); string(name) == `"data"` {
			err = decoder.SkipValue()
		} else if err == nil {
			kept = append(append(append(kept, ','), name...), ':')
			value, err = decoder.ReadValue()
			kept = append(kept, value...)
		}
	}
	return append(kept, '}'), err
}

// ReadEvent meters the data of one event of a stream. It says whether the client is to get it, and whether it is the last.
func (m *Meter) ReadEvent(data []byte) (forward, last bool) {
	if string(data) == "[DONE]" {
		m.final = m.final || m.plan.Endpoint == Chat
		return true, true
	}
	if len(data) == 0 { // a comment
		return true, false
	}
	event, err := parse(data)
	if err != nil {
		m.outputBytes += int64(len(data))
		return true, false
	}
	kind := event.at("type").text()
	if kind == "" || event.at("choices") != nil {
		return m.readChunk(event), m.Failure != ""
	}
	switch kind {
	case "ping", "keepalive":
	case "message_start":
		m.readAnswer(event.at("message"))
		m.hosted.billed = nil // its counts are zeros that say nothing yet
	case "message_delta":
		m.readAnswer(event)
		m.noteObjects(event.at("delta"))
		m.final = event.at("usage").isSet()
	case "message_stop":
		m.readAnswer(event)
		return true, true
	case "response.created", "response.in_progress", "response.queued":
		m.readAnswer(event.at("response"))
	case "response.completed", "response.incomplete", "response.failed", "response.done":
		m.readAnswer(event.at("response"))
		m.final = true
		if kind == "response.failed" {
			m.Failure = cmp.Or(m.Failure, unnamedFailure)
		}
		return true, true
	case "error", "response.error":
		m.Failure = cmp.Or(messageOf(event.at("error")), event.at("message").text(), unnamedFailure)
		return true, true
	default:
		m.outputBytes += int64(len(data))
		m.readItem(event.at("content_block"), &m.hosted.inEvents)
		if kind == "response.output_item.done" {
			m.readItem(event.at("item"), &m.hosted.inEvents)
		}
	}
	return true, false
}

// HasEnded reports whether a stream has said all that it will, though its closing event may be missing.
func (m *Meter) HasEnded() bool { return m.final || m.finished }

// readChunk reads one event of a chat stream, and says whether the client is to get it.
func (m *Meter) readChunk(chunk *node) (forward bool) {
	hasUsage, choices := m.readAnswer(chunk), chunk.at("choices").items()
	for _, choice := range choices {
		m.finished = m.finished || choice.at("finish_reason").isSet()
		if hasOutput(choice.at("delta")) {
			m.outputBytes += int64(len(chunk.raw()))
			m.final = false // an earlier usage was not the last
		}
	}
	if hasUsage && (m.finished || len(choices) == 0) {
		m.final = true
	}
	onlyUsage := hasUsage && len(choices) == 0 && m.Failure == ""
	return !onlyUsage || !m.plan.asksForUsage()
}

// hasOutput is false for the delta with which a chat stream opens, which has a role and nothing else.
func hasOutput(delta *node) bool {
	for _, member := range delta.members() {
		if member.name != "role" && member.isSet() && len(member.raw()) > len(`""`) {
			return true
		}
	}
	return false
}

const unnamedFailure = "the provider reported an error"

func messageOf(failure *node) string { return cmp.Or(failure.at("message").text(), failure.text()) }

// readAnswer takes what an answer, or an event in the shape of one, says of its cost.
func (m *Meter) readAnswer(answer *node) (hasUsage bool) {
	if m.ResponseID == "" {
		m.ResponseID = answer.at("id").text()
		m.noteObject(m.ResponseID, false)
	}
	m.Model = cmp.Or(answer.at("model").text(), m.Model)
	m.tiers.update(answer)
	if failure := answer.at("error"); len(failure.members()) > 0 || failure.text() != "" {
		m.Failure = cmp.Or(messageOf(failure), unnamedFailure)
	}

	if answer.at("object").text() == "error" {
		m.Failure = cmp.Or(answer.at("message").text(), unnamedFailure)
	}

	m.hosted.inAnswer = nil
	for _, field := range []string{"output", "content"} {
		for _, item := range answer.at(field).items() {
			m.readItem(item, &m.hosted.inAnswer)
		}
	}
	m.noteObjects(answer)
	m.hosted.readBilled(answer.at("tool_usage"), "web_search", "web_search.num_requests")

	report := usageIn(answer)
	if report == nil {
		return false
	}
	m.usage.update(readUsage(report))
	m.tiers.update(report)
	m.hosted.readBilled(report, "web_search", "server_tool_use.web_search_requests")
	m.hosted.readBilled(report, "web_fetch", "server_tool_use.web_fetch_requests")
	if iterations := report.at("iterations").items(); iterations != nil {
		m.passes = nil
		for _, iteration := range iterations {
			m.passes = append(m.passes, pass{readUsage(iteration), iteration.at("model").text()})
		}
	}
	return true
}

// usageIn finds the usage object in any of the places where servers put it, or returns nil.
func usageIn(answer *node) *node {
	places := []*node{answer.at("usage"), answer.at("usageMetadata"), answer.at("x_groq").at("usage")}
	for _, choice := range answer.at("choices").items() {
		places = append(places, choice.at("usage"))
	}
	for _, report := range places {
		if len(report.members()) > 0 {
			return report
		}
	}
	return nil
}

// readItem takes one thing that the model did.
func (m *Meter) readItem(item *node, runs *runCounts) {
	if item == nil {
		return
	}
	m.noteObject(item.at("id").text(), false)
	m.noteObjects(item)
	kind := item.at("type").text()
	if m.plan.Hosted != nil && (strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_tool_use")) {
		runs.add(m.plan.Hosted, kind, item)
	}
}
