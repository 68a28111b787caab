package suggest

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
	"github.com/remit-gateway/remit/internal/testbed"
)

var seeds = flag.Uint("seeds", 40, "how many random sets of calls the contract is tried on")

var (
	listedTools = []string{"search", "wipe", "mail.read", "small", "off", "anns", "acmes", "ledger.read", "ledger.pay"}
	newNames    = []string{"notes.add", "mail.send", "books", "Search", "null", "true", "007", "1e3", "-", "2027-01-01", "a__b", "a.b"}
	// oddNames would be a pattern, a suffix, a second node or the end of a comment, if they did not stay text.
	oddNames = []string{
		"*", "crm.*", "x_blocked", "x_requires_approval", "a: b", "#", "a #b", `"`, "'", "{x}", "[", "a,b", "&a", "*a", "!!binary", "- x",
		"x\u2028observe: []", "x\u2029y", "x\u0085y", "x\nroles: []", "\u202eevil", " padded ", "---", "unused: x",
	}
	models = []string{"gpt-5.5", "gpt-5.4-mini", "openai/gpt-5.4-mini", "gpt-5.4-nano", "home-made"}
)

func pick[T any](random *rand.Rand, lists ...[]T) T {
	list := lists[random.IntN(len(lists))]
	return list[random.IntN(len(list))]
}

// randomWorld returns the base policy with random keys and calls.
func randomWorld(t *testing.T, random *rand.Rand) *world {
	w := newWorld(t, basePolicy)
	roles := []string{"bot", "bot", "reader", "odd: #role", ""}
	for range 1 + random.IntN(6) {
		w.key(api.Grant{
			Tenant: pick(random, []string{"acme", "globex"}), Role: pick(random, roles), User: pick(random, []string{"", "ann", "bob"}),
			Team:   pick(random, []string{"", "red"}, oddNames),
			Scopes: pick(random, [][]string{nil, nil, {"tool:books"}, {"tool:notes.add"}}),
		})
	}
	w.callAtRandom(random, w.keys)
	for _, role := range roles[1:] {
		w.usage.Runs = append(w.usage.Runs, Peak{Name: role, Tenants: []string{"acme"}, Count: 1, Calls: 3, Held: api.Dollar})
	}
	return w
}

func (w *world) callAtRandom(random *rand.Rand, keys []*catalog.Key) {
	for range random.IntN(60) {
		key := pick(random, keys)
		var group *Group
		switch random.IntN(4) {
		case 0:
			group = w.callMCP(key, pick(random, newNames, oddNames), random.IntN(2), random.IntN(3) > 0)
		case 1:
			name := pick(random, models, models, oddNames)
			proxied := &judge.Proxied{
				Metering: events.Metering{ByRemit: true}, UnlistedModel: pricetable.BuiltIn().Unlisted(w.inForce, key.Tenant, name),
			}
			group = w.call(key, api.Intent{Operation: api.OperationChat, Model: name}, nil, pick(random, []*judge.Proxied{nil, proxied}))
		default:
			intent := api.Intent{
				Tool:       pick(random, listedTools, newNames, oddNames),
				SchemaHash: pick(random, []string{"", "", "", "", hashOf(1), hashOf(2), "v1"}),
			}
			group = w.call(key, intent, pick(random, []map[string]any{{"n": 1.0}, {"n": 9.0}, {"n": 1.0, "bcc": "x"}}), nil)
		}
		if group != nil {
			group.MaxCost = api.USD(random.Int64N(2) * random.Int64N(int64(api.Dollar)))
			if tool := w.inForce.Tools[group.Call.Tool]; tool != nil && tool.CostPerCallUSD == nil && group.MaxCost > tool.Hold() {
				group.MaxCost, group.Disputed = 0, 1 // as the ledger would have it
			}
		}
	}
}

func TestASuggestionKeepsItsContract(t *testing.T) {
	for seed := range uint64(*seeds) {
		random := rand.New(rand.NewPCG(seed, 19))
		w := randomWorld(t, random)
		w.checkContract(seed, pick(random, []string{"", "", "acme"}))
	}
}

func TestTenantsCanBeEnforcedInTurn(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		random := rand.New(rand.NewPCG(seed, 20))
		w := randomWorld(t, random)
		w.key(api.Grant{Tenant: "globex", Role: "bot"})
		waiting := slices.DeleteFunc(slices.Clone(w.keys), func(key *catalog.Key) bool { return key.Tenant != "globex" })
		first := w.inForce
		w.files = w.checkContract(seed, "acme")
		w.inForce = read(t, w.files)
		w.checkObservedCallsGoOn(first, waiting)

		w.callAtRandom(random, waiting)
		for i := range w.usage.Runs {
			w.usage.Runs[i].Tenants = []string{"globex"}
		}
		last := read(t, w.checkContract(seed, "globex"))
		for _, call := range w.ran {
			denied := judge.Call(catalog.Snapshot{Policy: last}, call.key, &call.Call, call.arguments, nil).Denial
			// The call may fail a person's rule as well, and then nothing is widened for it.
			withoutOurs := judge.Call(catalog.Snapshot{Policy: withoutSuggested(*last.Document)}, call.key, &call.Call, call.arguments, nil)
			if denied != nil && withoutOurs.Denial == nil {
				t.Fatalf("with the seed %d, %s in %s is refused %s: %s", seed, call.Call.Role, call.Call.Tenant, call.name(), denied.Message)
			}
		}
	}
}

// checkObservedCallsGoOn checks that some keys can still call each listed tool that observing let them call before.
func (w *world) checkObservedCallsGoOn(before *policy.Policy, keys []*catalog.Key) {
	for _, key := range keys {
		for id := range w.inForce.Tools {
			canCall := func(rules *policy.Policy) bool {
				return judge.CanObserve(catalog.Snapshot{Policy: rules}, key, key.BaseCall(), id, now)
			}
			if canCall(before) && !canCall(w.inForce) {
				w.t.Errorf("%s in %s is observed, and has lost %s", key.Role, key.Tenant, id)
			}
		}
	}
}

// checkContract makes a suggestion, checks it, and returns the edited files.
func (w *world) checkContract(seed uint64, tenant string) []api.PolicyFile {
	t := w.t
	suggestion, edited := w.suggest(w.files, tenant)
	after := read(t, edited)
	if !bytes.Equal(testbed.Must(after.Document.JSON()), suggestion.Policy) {
		t.Errorf("the edited file is not the suggested policy %s", suggestion.Policy)
	}
	printed := []api.PolicyFile{{Content: testbed.Must(NewFile(w.inForce.Document, suggestion))}}
	if !bytes.Equal(testbed.Must(read(t, printed).Document.JSON()), suggestion.Policy) {
		t.Errorf("the new file is not the suggested policy:\n%s", printed[0].Content)
	}
	w.checkRefusalsAreListed(after, suggestion)
	w.checkNothingIsWeakened(after)
	w.checkOnlyWhatRanIsGranted(after)
	isUnsafe := func(r rune) bool { return !unicode.IsGraphic(r) }
	if summary := strings.Join(Summary(suggestion), ""); strings.ContainsFunc(summary, isUnsafe) {
		t.Errorf("the summary is not safe to display: %q", summary)
	}
	if _, again := w.suggest(edited, tenant); !reflect.DeepEqual(again, edited) {
		t.Errorf("a second suggestion gives:\n%s", again[0].Content)
	}
	if t.Failed() {
		t.Fatalf("with the seed %d, the file is:\n%s", seed, edited[0].Content)
	}
	return edited
}

// checkRefusalsAreListed judges each call again with its arguments. The refusals that are listed as certain must
// happen, and every refusal must be listed.
func (w *world) checkRefusalsAreListed(after *policy.Policy, suggestion *api.Suggestion) {
	refused, listed, certain := map[string]int64{}, map[string]int64{}, map[string]int64{}
	for _, call := range w.ran {
		result := judge.CallOrObserve(catalog.Snapshot{Policy: after}, call.key, &call.Call, call.arguments, nil, now)
		if !policy.IsUnsetOr(suggestion.Tenant, call.Call.Tenant) {
			continue
		}
		if result.Observation != nil {
			w.t.Errorf("%s is still observed", call.Call.Tenant)
		}
		if result.Denial != nil {
			refused[call.name()]++
		}
		if tool := after.Tools[call.Call.Tool]; tool != nil && tool.CostPerCallUSD == nil && tool.Hold() < call.MaxCost {
			w.t.Errorf("%s holds %s, and cost %s", tool.ToolID, tool.Hold(), call.MaxCost)
		}
	}
	for _, item := range suggestion.Review {
		listed[item.Subject] += item.Refused
		if item.Reason != "" {
			certain[item.Subject] += item.Refused
		}
	}
	for _, call := range w.ran {
		if name := call.name(); refused[name] > listed[name] || refused[name] < certain[name] {
			w.t.Errorf("%d calls of %q are refused; %d are listed, and %d as certain", refused[name], name, listed[name], certain[name])
		}
	}
}

func startsWith[T any](list, start []T) bool {
	return len(list) >= len(start) && (len(start) == 0 || reflect.DeepEqual(list[:len(start)], start))
}

func (w *world) checkNothingIsWeakened(after *policy.Policy) {
	was, is := withoutSuggested(*w.inForce.Document).Document, withoutSuggested(*after.Document).Document
	if !startsWith(is.Tools, was.Tools) || !startsWith(is.Models, was.Models) || !startsWith(is.ApprovalPolicies, was.ApprovalPolicies) ||
		!reflect.DeepEqual(is.MCPServers, was.MCPServers) || len(is.Roles) != len(was.Roles) {
		w.t.Fatal("an entry has changed")
	}
	for i, role := range is.Roles {
		old := was.Roles[i]
		if !startsWith(role.Scopes, old.Scopes) || !startsWith(role.Conditions, old.Conditions) ||
			!slices.Equal(role.AllowedRiskTiers, old.AllowedRiskTiers) {
			w.t.Fatalf("the role %s has lost a rule", role.Name)
		}
		if added := strings.Join(role.Scopes[len(old.Scopes):], " "); strings.Contains(added, "*") {
			w.t.Errorf("%s gets a pattern in %s", role.Name, added)
		}
	}
	for _, tool := range is.Tools[len(was.Tools):] {
		lacksHint := func(call ranCall) bool {
			return call.Call.Tool == tool.ToolID && (!isUnreviewed(call.Group) || !call.Observation.Unreviewed.ReadOnlyHint)
		}
		if after.Tools[tool.ToolID].Approval == nil && slices.ContainsFunc(w.ran, lacksHint) {
			w.t.Errorf("%s needs no approval", tool.ToolID)
		}
	}
}

// checkOnlyWhatRanIsGranted tries every key on every tool and new model. A key may gain a tool only if its role ran
// that in its tenant, or if it already had the scope.
func (w *world) checkOnlyWhatRanIsGranted(after *policy.Policy) {
	before, registry := catalog.Snapshot{Policy: w.inForce}, catalog.Snapshot{Policy: after}
	for _, key := range w.keys {
		for id, tool := range after.Tools {
			call := registry.Call(key, &api.Intent{Tool: id}, events.Metering{})
			ran := slices.ContainsFunc(w.ran, func(r ranCall) bool {
				return r.Call.Tool == id && r.Call.Tenant == key.Tenant && r.Call.Role == key.Role
			})
			hadScope := slices.ContainsFunc(w.keys, func(peer *catalog.Key) bool {
				return peer.Tenant == key.Tenant && peer.Role == key.Role && grantsAll(before.Scopes(peer), tool.Scopes...)
			})
			if judge.Call(registry, key, call, map[string]any{"n": 1.0}, nil).Denial == nil && !ran && !hadScope {
				w.t.Errorf("%s in %s gains %s", key.Role, key.Tenant, id)
			}
		}
		for _, model := range after.Document.Models[len(w.inForce.Document.Models):] {
			if model.AllowedTenants.Allows(key.Tenant) && model.Credential != "" && model.Credential != key.Tenant+"-ai" {
				w.t.Errorf("%s may call %s with the credential %s", key.Tenant, model.ModelID, model.Credential)
			}
		}
	}
}
