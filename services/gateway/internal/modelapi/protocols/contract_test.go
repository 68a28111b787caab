package protocols

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// maxOutputTokens is the output limit of the model that the contract is tested with.
const maxOutputTokens = 4000

// sample is one exchange with a paid endpoint. It is stored in the protocol's package, as testdata/<endpoint's Name>.json.
type sample struct {
	// Request names the model "model". It sets no output cap, and does not ask for a stream.
	Request map[string]jsontext.Value `json:"request"`
	// Usage is what both Response and Stream report.
	Usage    api.Usage      `json:"usage"`
	Response jsontext.Value `json:"response"`
	// Stream is the data of each event, if the endpoint streams. A string stands for data that is not JSON.
	Stream []jsontext.Value `json:"stream"`
}

// subject is a paid endpoint under test, with its sample and a policy that has one model of its provider.
type subject struct {
	*modelapi.Endpoint
	sample
	rules *policy.Policy
}

func policyFor(modelAPI policy.ModelAPI) *policy.Policy {
	return testbed.Must(policyfile.Read(fmt.Appendf(nil, `
version: 1
models:
  - model_id: model
    api: %s
    base_url: https://provider.example/v1
    upstream_model: upstream
    max_output_tokens: %d
    usd_per_million: {input: 100, output: 1000, cache_read: 10, cache_write: 125}
`, modelAPI, maxOutputTokens))).Policy
}

func newSubject(t *testing.T, endpoint *modelapi.Endpoint) *subject {
	paths := testbed.Must(filepath.Glob("../*/testdata/" + endpoint.Name + ".json"))
	if len(paths) != 1 {
		t.Fatalf("the protocol's package needs testdata/%s.json, in the form of the type sample; found %q", endpoint.Name, paths)
	}
	s := &subject{Endpoint: endpoint, rules: policyFor(endpoint.API())}
	testbed.Must(0, json.Unmarshal(testbed.Must(os.ReadFile(paths[0])), &s.sample, json.RejectUnknownMembers(true)))
	return s
}

// body returns the sample's request with some fields set, given as pairs of a name and a JSON value.
func (s *subject) body(fields ...string) []byte {
	request := maps.Clone(s.Request)
	for pair := range slices.Chunk(fields, 2) {
		request[pair[0]] = jsontext.Value(pair[1])
	}
	return testbed.Must(json.Marshal(request, json.Deterministic(true)))
}

func (s *subject) plan(fields ...string) *modelapi.Plan {
	return testbed.Must(s.Read(s.body(fields...), "")).Plan(s.rules)
}

func (s *subject) events() (events [][]byte) {
	for _, event := range s.Stream {
		if event.Kind() == '"' {
			event = testbed.Must(jsontext.AppendUnquote(nil, event))
		}
		events = append(events, event)
	}
	return events
}

// forwardedCap returns the highest output cap in the body that the provider would get, or 0 if that has none.
func (s *subject) forwardedCap(plan *modelapi.Plan, dialect modelapi.Dialect) (limit int64) {
	forwarded := testbed.Must(s.Read(plan.Body(dialect), ""))
	for _, name := range s.OutputCaps {
		limit = max(limit, forwarded.Get(name).Int())
	}
	return limit
}

// contract is what must hold for every paid endpoint of every protocol.
var contract = map[string]func(*testing.T, *subject){
	"the sample is allowed, and all its fields are known": func(t *testing.T, s *subject) {
		if plan := s.plan(); plan.Obstacle != nil || plan.UnknownFields != nil || plan.Hold() <= 0 {
			t.Errorf("obstacle %v, unknown fields %q, hold $%s", plan.Obstacle, plan.UnknownFields, plan.Hold())
		}
	},
	"the provider gets its own name for the model, and other fields as they were written": func(t *testing.T, s *subject) {
		const untouched = `"novel" : [ 9007199254740993, 1.0, "\ud83d" ]`
		body := append([]byte("{"+untouched+","), s.body()[1:]...)
		forwarded := testbed.Must(s.Read(body, "")).Plan(s.rules).Body(0)
		if !bytes.Contains(forwarded, []byte(untouched)) || testbed.Must(s.Read(forwarded, "")).Model != "upstream" {
			t.Errorf("the provider gets %s", forwarded)
		}
	},
	"the provider gets the output cap that is held": func(t *testing.T, s *subject) {
		for _, name := range s.OutputCaps {
			for asked, want := range map[string]int64{"null": maxOutputTokens, "-1": maxOutputTokens, "1e9": maxOutputTokens, "7": 7} {
				plan := s.plan(name, asked)
				if got := s.forwardedCap(plan, 0); got != want || plan.OutputTokens != want {
					t.Errorf("%s of %s is held as %d and sent as %d; want %d", name, asked, plan.OutputTokens, got, want)
				}
			}
		}
	},
	"a lowered output cap reaches the provider and lowers the hold": func(t *testing.T, s *subject) {
		plan := s.plan()
		fullHold := plan.Hold()
		floor, floorHold := plan.Floor()
		if s.OutputCaps == nil {
			if floor != 0 {
				t.Errorf("the cap can be lowered to %d, although the provider takes none", floor)
			}
			return
		}
		plan.OutputTokens = floor
		if got := s.forwardedCap(plan, 0); got != floor || plan.Hold() != floorHold || floorHold >= fullHold {
			t.Errorf("a cap of %d is sent as %d, and holds $%s of $%s", floor, got, plan.Hold(), fullHold)
		}
	},
	"what could escape the meter is refused": func(t *testing.T, s *subject) {
		for _, field := range [][]string{
			{"background", "true"},
			{"api_base", `"https://elsewhere.example"`},
			{"service_tier", `"unpriced"`},
			{"tools", `[{"type":"unregistered_hosted_tool"}]`},
			{"Tools", `[]`},
		} {
			if s.plan(field...).Obstacle == nil {
				t.Errorf("%s is allowed", field)
			}
		}
	},
	"a model of another provider is refused": func(t *testing.T, s *subject) {
		for _, other := range Providers() {
			modelAPI := other.Conventions().API
			plan := testbed.Must(s.Read(s.body(), "")).Plan(policyFor(modelAPI))
			if refused := plan.Obstacle != nil; refused != (modelAPI != s.API()) {
				t.Errorf("with a model of %s, the obstacle is %v", modelAPI, plan.Obstacle)
			}
		}
	},
	"a response is billed exactly": func(t *testing.T, s *subject) {
		meter := s.plan().Meter(nil)
		meter.ReadBody(bytes.NewReader(s.Response))
		s.checkExactBill(t, meter)
	},
	"a response that is cut short is billed at the hold": func(t *testing.T, s *subject) {
		plan := s.plan()
		meter := plan.Meter(nil)
		meter.ReadBody(bytes.NewReader(s.Response[:len(s.Response)-1]))
		if bill := meter.Bill(); !bill.Estimated || bill.Cost != plan.Hold() {
			t.Errorf("the bill is %+v, and the hold $%s", bill, plan.Hold())
		}
	},
	"a stream is billed exactly, and ends at its last event": func(t *testing.T, s *subject) {
		if streams := slices.Contains(s.KnownFields, "stream"); streams != (s.Stream != nil) {
			t.Fatal("the sample must have a stream if, and only if, the endpoint knows the field stream")
		}
		if s.Stream == nil {
			return
		}
		// With no other protocols, the protocol must read its own events. With all of them, none may interfere.
		for _, others := range [][]modelapi.Protocol{nil, All} {
			meter := s.plan("stream", "true").Meter(others)
			for i, event := range s.events() {
				if _, last := meter.ReadEvent(event); last != (i == len(s.Stream)-1) {
					t.Errorf("%s is taken for the last event: %t", event, last)
				}
			}
			s.checkExactBill(t, meter)
		}
	},
	"a stream that is cut anywhere costs no less than the whole, and no more than the hold": func(t *testing.T, s *subject) {
		fullCost := s.rules.Models["model"].USDPerMillion.Cost(s.Usage)
		for count := range len(s.Stream) {
			plan := s.plan("stream", "true")
			meter := plan.Meter(All)
			for _, event := range s.events()[:count] {
				meter.ReadEvent(event)
			}
			if bill := meter.Bill(); bill.Cost < fullCost || bill.Cost > plan.Hold() || (bill.Cost != fullCost && !bill.Estimated) {
				t.Errorf("after %d events the bill is %+v; the whole costs $%s, and $%s is held", count, bill, fullCost, plan.Hold())
			}
		}
	},
	"adapting to a server's errors ends, and keeps the output cap": func(t *testing.T, s *subject) {
		plan := s.plan("stream", "true")
		rejectsEverything := []byte(strings.Join(s.KnownFields, " "))
		if next := s.Protocol.Adapt(plan, 0, http.StatusInternalServerError, rejectsEverything); next != 0 {
			t.Errorf("a server's own failure gives the dialect %b", next)
		}
		for tried := modelapi.Dialect(0); ; {
			if got := s.forwardedCap(plan, tried); s.OutputCaps != nil && got != plan.OutputTokens {
				t.Errorf("the dialect %b sends the cap %d", tried, got)
			}
			next := s.Protocol.Adapt(plan, tried, http.StatusBadRequest, rejectsEverything)
			if next&tried != tried {
				t.Fatalf("the dialect %b is followed by %b, which clears a flag", tried, next)
			}
			if next == tried {
				return
			}
			tried = next
		}
	},
	"the counter accepts the request that it is sent": func(t *testing.T, s *subject) {
		if s.Counter == nil {
			return
		}
		count := testbed.Must(s.Counter.Read(s.plan("stream", "true").CountBody(), "model")).Plan(s.rules)
		if !s.Counter.Free || count.Obstacle != nil || count.UnknownFields != nil || count.Has("stream") {
			t.Errorf("free %t, obstacle %v, body %s", s.Counter.Free, count.Obstacle, count.Body(0))
		}
	},
}

func (s *subject) checkExactBill(t *testing.T, meter *modelapi.Meter) {
	t.Helper()
	want := s.rules.Models["model"].USDPerMillion.Cost(s.Usage)
	if bill := meter.Bill(); bill.Usage != s.Usage || bill.Cost != want || bill.Estimated || meter.Failure != "" || !meter.HasEnded() {
		t.Errorf("the bill is %+v, and the failure %q; want %+v for $%s", bill, meter.Failure, s.Usage, want)
	}
	if stored := meter.Stored(); (len(stored) > 0) != s.StoresResponses {
		t.Errorf("the stored objects are %+v", stored)
	}
}

func TestEveryPaidEndpointKeepsTheContract(t *testing.T) {
	for _, protocol := range All {
		for _, endpoint := range protocol.Endpoints() {
			if endpoint.Free {
				continue
			}
			for name, check := range contract {
				t.Run(endpoint.Name+"/"+name, func(t *testing.T) { check(t, newSubject(t, endpoint)) })
			}
		}
	}
}

func TestEveryEndpointIsDeclaredInFull(t *testing.T) {
	seen := map[string]bool{}
	for _, protocol := range All {
		for _, e := range protocol.Endpoints() {
			route := string(e.API()) + e.Path
			for problem, found := range map[string]bool{
				"belongs to another protocol":               e.Protocol != protocol,
				"lacks a name, a summary or an operation":   e.Name == "" || e.Summary == "" || e.Operation == "",
				"has the name or the path of another":       seen[e.Name] || seen[route],
				"has a path that does not start with /":     !strings.HasPrefix(e.Path, "/"),
				"allows a zero cap, and has no cap":         e.AllowsZeroCap && e.OutputCaps == nil,
				"has a counter that is not served":          e.Counter != nil && !slices.Contains(protocol.Endpoints(), e.Counter),
				"has stored-response routes but no counter": e.StoredResponseRoutes != nil && e.Counter == nil,
			} {
				if found {
					t.Errorf("%s %s", route, problem)
				}
			}
			seen[e.Name], seen[route] = true, true
		}
	}
}

func TestThePolicyOffersExactlyTheRegisteredProviders(t *testing.T) {
	var registered []string
	for _, provider := range Providers() {
		registered = append(registered, string(provider.Conventions().API))
	}
	offered := policy.ModelAPI("").Choices()
	if !slices.Equal(slices.Sorted(slices.Values(registered)), slices.Sorted(slices.Values(offered))) {
		t.Errorf("the policy offers %q, and %q are registered", offered, registered)
	}
}

func TestEveryProviderKeepsTheContract(t *testing.T) {
	for _, provider := range Providers() {
		conventions := provider.Conventions()
		t.Run(string(conventions.API), func(t *testing.T) {
			model := policyFor(conventions.API).Models["model"]
			if address := testbed.Must(url.Parse(testbed.Must(modelapi.URL(provider, model, "/path",
				nil)))); address.Host != "provider.example" {
				t.Errorf("the key would be sent to %s", address)
			}
			name, value := modelapi.KeyHeader(provider, model, "secret")
			if !slices.Contains(policy.KeyHeader("").Choices(), name) || !strings.HasSuffix(value, "secret") {
				t.Errorf("the key is sent as %s: %s", name, value)
			}
			for _, header := range slices.Concat(conventions.RequestHeaders, conventions.ResponseHeaders) {
				if header != http.CanonicalHeaderKey(header) {
					t.Errorf("%s is not in canonical form, so it would never match", header)
				}
			}
			if conventions.MaxImageTokens <= 0 {
				t.Error("nothing is held for an image")
			}
			refusal := modelapi.ErrorBody(provider, http.StatusForbidden, "the_code", "The message.", &api.Decision{IntentID: "the_intent"})
			for _, want := range []string{"the_code", "The message.", "the_intent"} {
				if !bytes.Contains(refusal, []byte(want)) {
					t.Errorf("%s lacks %s", refusal, want)
				}
			}
			list := testbed.Must(json.Marshal(provider.ListModels([]*policy.Model{model}), json.Deterministic(true)))
			described := testbed.Must(json.Marshal(provider.DescribeModel(model), json.Deterministic(true)))
			if !bytes.Contains(list, described) || bytes.Contains(list, []byte("upstream")) || provider.ListModels(nil) == nil {
				t.Errorf("the list %s must describe the model as %s, and not give its upstream name", list, described)
			}
		})
	}
}
