package paying_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The prices of testdata/merchant.js. A report needs an approval.
const (
	price       = 1000
	reportPrice = 60_000
)

// market is Remit, the fake chain and the official merchant, which all scenarios share.
type market struct {
	*testkit.SpendingFixture
	merchantURL string
	approver    *client.Client
}

func startMarket(t *testing.T) *market {
	m := &market{SpendingFixture: testkit.StartSpending(t, testkit.NoEngine)}
	m.EditPolicy("{currency: USDC}", "{currency: USDC, approval_above_minor: 50000}")
	m.approver = m.As(m.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}}))
	contract := httptest.NewServer(http.HandlerFunc(m.transferWithAuthorization))
	t.Cleanup(contract.Close)
	settings := testbed.Must(json.Marshal(map[string]string{
		"contractUrl": contract.URL, "network": fakes.ChainNetwork, "usdc": fakes.ChainUSDC,
		"payTo": testkit.PayTo, "otherPayTo": testkit.OtherPayTo,
	}))
	_, output := startProgram(t, "node", "testdata/merchant.js", string(settings))
	m.merchantURL = strings.TrimSpace(testbed.Must(output.ReadString('\n')))
	return m
}

// transferWithAuthorization executes the facilitator's call of the USDC contract on the fake chain.
func (m *market) transferWithAuthorization(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Address, Signature string
		Authorization      fakes.Authorization
	}
	if json.NewDecoder(r.Body).Decode(&call) != nil || call.Address != fakes.ChainUSDC {
		http.Error(w, "this is no call of the USDC contract", http.StatusBadRequest)
		return
	}
	offer := map[string]any{"amount": call.Authorization.Value, "payTo": call.Authorization.To, "maxTimeoutSeconds": 300}
	signed := testbed.Must(json.Marshal(map[string]any{"x402Version": 2, "accepted": offer, "payload": call}))
	if err := m.Chain.Settle(base64.StdEncoding.EncodeToString(signed)); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
	}
}

// fault handles a request in place of a server, to which it may pass the request on.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// front is a proxy with an origin of its own. It records the requests to a server, and injects faults.
type front struct {
	URL string

	mu     sync.Mutex
	seen   []http.Header
	faults map[string]fault
}

func startFront(t *testing.T, target string) *front {
	f := &front{faults: map[string]fault{}}
	proxy := httputil.NewSingleHostReverseProxy(testbed.Must(url.Parse(target)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The server may answer before it has read the body, which could reset the buyer's connection.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if injected := f.note(r); injected != nil {
			injected(w, r, proxy)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	// Go's transport would itself repeat a GET that fails on a reused connection.
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// note records a request, and returns the fault that it meets, or nil.
func (f *front) note(r *http.Request) fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen = append(f.seen, r.Header.Clone())
	name := r.URL.Path[strings.LastIndex(r.URL.Path, "/"):]
	if r.Header.Get("Payment-Signature") != "" {
		name = "paid"
	}
	injected := f.faults[name]
	delete(f.faults, name)
	return injected
}

// once injects a fault into one request: the next one with a signature if when is "paid", or else the next one whose
// path has when as its last segment.
func (f *front) once(when string, injected fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults[when] = injected
}

// received returns the value of a header in each request that had it.
func (f *front) received(name string) (values []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, header := range f.seen {
		values = append(values, header.Values(name)...)
	}
	return values
}

// afterServing returns a fault that lets the server act, and then replaces its answer.
func afterServing(replacement fault) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(httptest.NewRecorder(), r)
		replacement(w, r, server)
	}
}

func dropConnection(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func breakOffBody(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Length", "100")
	fmt.Fprint(w, "the start")
}

// answer returns a fault that responds with a status, a body, and headers that are given as names and values.
func answer(status int, body string, headers ...string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func redirectTo(address string) fault { return answer(http.StatusFound, "", "Location", address) }

// scene is one scenario with one buyer, which has a task, a payer and fronts of its own.
type scene struct {
	*market
	t    *testing.T
	task testkit.Task
	buy  buyer
	// shop is the payer's merchant. stranger leads to the same server from an origin that the payer does not list.
	shop, stranger, remit *front
}

func (m *market) newScene(t *testing.T, buy buyer) *scene {
	s := &scene{
		market: m, t: t, task: m.OpenTask("USDC", 100_000), buy: buy,
		shop: startFront(t, m.merchantURL), stranger: startFront(t, m.merchantURL), remit: startFront(t, m.URL),
	}
	s.newPayer(payerOptions{})
	return s
}

// newPayer replaces the buyer's payer, as a restart of its program would. It fills in the options that are left out.
func (s *scene) newPayer(options payerOptions) {
	options.TaskID = cmp.Or(options.TaskID, s.task.ID)
	options.MaxPriceMinor = cmp.Or(options.MaxPriceMinor, reportPrice)
	if options.Merchants == nil {
		options.Merchants = map[string]string{s.shop.URL + "/": "x402"}
	}
	testkit.Equal(s.t, "making a payer", s.buy(command{Remit: s.remit.URL, Key: s.Buyer.Secret, Payer: &options}).Error, "")
}

// expect sends a request, and checks its result. A URL that is only a path is the shop's.
func (s *scene) expect(r request, want string) result {
	s.t.Helper()
	if strings.HasPrefix(r.URL, "/") {
		r.URL = s.shop.URL + r.URL
	}
	r.Method = cmp.Or(r.Method, http.MethodGet)
	headers := map[string]string{}
	maps.Copy(headers, r.Headers)
	if r.Body != "" && !r.Form {
		headers["Content-Type"] = "text/plain"
	}
	r.Headers = headers
	got := s.buy(command{Request: &r})
	if got.String() != want {
		s.t.Fatalf("%s %s: got %.200q (%s), want %.200q", r.Method, r.URL, got, got.Message, want)
	}
	return got
}

// get is expect for a GET request, with headers that are given as names and values.
func (s *scene) get(address, want string, headers ...string) result {
	s.t.Helper()
	r := request{URL: address, Headers: map[string]string{}}
	for pair := range slices.Chunk(headers, 2) {
		r.Headers[pair[0]] = pair[1]
	}
	return s.expect(r, want)
}

func (s *scene) tokens() []api.Payment {
	return testbed.Must(s.Root().Tokens(s.t.Context(), client.Filter{TaskID: s.task.ID}, client.Page{})).Items
}

// voteOnNextApproval has ann vote as soon as Remit has said that the task's purchase is pending.
func (s *scene) voteOnNextApproval(vote api.ApprovalDecision) (seen *api.Approval) {
	seen = new(api.Approval)
	s.remit.once("/spend-tokens", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		recorded := httptest.NewRecorder()
		server.ServeHTTP(recorded, r)
		w.Header().Set("Content-Type", "application/json")
		decision := testkit.Decode[api.Decision](recorded.Body.String())
		*seen = *testbed.Must(s.approver.Approval(r.Context(), decision.ApprovalID))
		s.vote(seen, vote)
		_, _ = recorded.Body.WriteTo(w)
	})
	return seen
}

func (s *scene) vote(approval *api.Approval, vote api.ApprovalDecision) {
	vote.ArgumentsSHA256 = approval.ArgumentsSHA256
	testbed.Must(s.approver.DecideApproval(s.t.Context(), approval.ApprovalID, vote))
}
