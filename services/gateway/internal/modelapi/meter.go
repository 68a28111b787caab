package modelapi

import (
	"cmp"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// unnamedFailure is the Failure of a provider that gave no message.
const unnamedFailure = "the provider reported an error"

// Meter follows a provider's response to find what the call cost. It keeps counts and ids, and none of the content.
// Give it the response through ReadBody or ReadEvent, and then ask for the Bill.
type Meter struct {
	// Failure is the provider's error message, if the call failed after a successful HTTP status.
	Failure string
	// ResponseID and Model are as the response gives them.
	ResponseID, Model string

	plan *Plan
	// protocols are asked about each event that the plan's own protocol does not know.
	protocols []Protocol

	usage usage
	// usageFinal is set while the usage covers the whole call.
	usageFinal bool
	// iterations has the usage of each run of a model, including those that the totals leave out: compaction, and models
	// that declined.
	iterations []iteration
	tiers      tiers
	// outputBytes is the size of the parts of the response that carry output. It is an upper bound on the tokens in them.
	outputBytes int64
	// outputFinished is set once a stream has said why the model stopped.
	outputFinished bool
	hosted         hostedRuns
	// objects are the stored objects that the response names.
	objects []events.StoredObject
}

// iteration is one run of a model within a call.
type iteration struct {
	usage
	model string
}

// Meter returns a meter for the response to this request. It also understands the events of the given protocols, because
// a server that translates may stream in the format of the provider behind it.
func (p *Plan) Meter(protocols []Protocol) *Meter { return &Meter{plan: p, protocols: protocols} }

// ReadBody meters a response that is one JSON value. A body that is malformed or cut short reports no usage, so the call
// is billed at its hold.
func (m *Meter) ReadBody(body io.Reader) {
	text, err := withoutEmbeddings(body)
	if err != nil {
		return
	}
	response, err := jsondoc.Parse(text)
	if err != nil {
		return
	}
	m.ReadResponse(response)
	for _, field := range []string{"choices", "output", "content"} {
		if output := response.Get(field); len(output.Items()) > 0 {
			m.CountOutput(len(output.Raw()))
		}
	}
	m.usageFinal = true
}

// withoutEmbeddings copies a JSON object without its member "data", so that embeddings are never held in memory.
func withoutEmbeddings(body io.Reader) ([]byte, error) {
	decoder := jsontext.NewDecoder(transform.NewReader(body, unicode.UTF8BOM.NewDecoder()), jsondoc.Lenient...)
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	kept := []byte(`{"":0`) // With this placeholder, every real member follows a comma.
	for decoder.PeekKind() != '}' {
		name, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		if string(name) == `"data"` {
			if err := decoder.SkipValue(); err != nil {
				return nil, err
			}
			continue
		}
		kept = append(kept, ',')
		kept = append(kept, name...)
		kept = append(kept, ':')
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		kept = append(kept, value...)
	}
	return append(kept, '}'), nil
}

// ReadResponse meters a whole response, or an event that has the shape of one. It reports whether that has a usage report.
func (m *Meter) ReadResponse(response *jsondoc.Node) (hasUsage bool) {
	if m.ResponseID == "" {
		m.ResponseID = response.Get("id").Text()
		m.addObject(m.ResponseID, false)
	}
	m.Model = cmp.Or(response.Get("model").Text(), m.Model)
	m.tiers.update(response)
	m.readFailure(response)

	m.hosted.inResponse = nil
	for _, field := range []string{"output", "content"} {
		for _, item := range response.Get(field).Items() {
			m.readItem(item, &m.hosted.inResponse)
		}
	}
	m.ReadResources(response)
	m.hosted.readReported(response.Get("tool_usage"), "web_search", "web_search.num_requests")

	report := usageIn(response)
	if report == nil {
		return false
	}
	m.readUsageReport(report)
	return true
}

func (m *Meter) readFailure(response *jsondoc.Node) {
	if failure := response.Get("error"); len(failure.Members()) > 0 || failure.Text() != "" {
		m.Failure = cmp.Or(errorMessage(failure), unnamedFailure)
	}
	if response.Get("object").Text() == "error" {
		m.Failure = cmp.Or(response.Get("message").Text(), unnamedFailure)
	}
}

// errorMessage reads an error that is either an object or a plain string.
func errorMessage(failure *jsondoc.Node) string {
	return cmp.Or(failure.Get("message").Text(), failure.Text())
}

func (m *Meter) readUsageReport(report *jsondoc.Node) {
	m.usage.update(readUsage(report))
	m.tiers.update(report)
	m.hosted.readReported(report, "web_search", "server_tool_use.web_search_requests")
	m.hosted.readReported(report, "web_fetch", "server_tool_use.web_fetch_requests")
	if iterations := report.Get("iterations").Items(); iterations != nil {
		m.iterations = nil
		for _, each := range iterations {
			m.iterations = append(m.iterations, iteration{readUsage(each), each.Get("model").Text()})
		}
	}
}

// usageIn finds the usage report in any of the places where servers put it, or returns nil.
func usageIn(response *jsondoc.Node) *jsondoc.Node {
	candidates := []*jsondoc.Node{response.Get("usage"), response.Get("usageMetadata"), response.Get("x_groq").Get("usage")}
	for _, choice := range response.Get("choices").Items() {
		candidates = append(candidates, choice.Get("usage"))
	}
	for _, report := range candidates {
		if len(report.Members()) > 0 {
			return report
		}
	}
	return nil
}

// readItem records the ids in one content block or output item. If it is a run of a hosted tool, it is added to runs.
func (m *Meter) readItem(item *jsondoc.Node, runs *runsByTool) {
	if item == nil {
		return
	}
	m.addObject(item.Get("id").Text(), false)
	m.ReadResources(item)
	itemType := item.Get("type").Text()
	if m.plan.Hosted != nil && (strings.HasSuffix(itemType, "_call") || strings.HasSuffix(itemType, "_tool_use")) {
		runs.add(m.plan.Hosted, itemType, item)
	}
}
