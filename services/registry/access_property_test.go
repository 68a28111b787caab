package registry

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// world is a random policy with random keys and freezes. Its names are so few that a test can try every call.
type world struct {
	*state
	t      *testing.T
	random *rand.Rand
	text   string
	made   int
}

var (
	worldTools  = []string{"a", "b", "c"}
	worldRoles  = []string{"r0", "r1", "r2"}
	worldUsers  = []string{"ann", "bob"}
	worldAgents = []api.Agent{{}, {ID: "x", Version: "1.5"}, {ID: "y"}}
)

func (w *world) pick(choices ...string) string { return choices[w.random.IntN(len(choices))] }

// sometimes returns the text one time in n, and otherwise "".
func (w *world) sometimes(n int, text string) string {
	if w.random.IntN(n) > 0 {
		return ""
	}
	return text
}

func (w *world) toolScopes() []string {
	held := []string{"delegate"}
	for _, tool := range worldTools {
		if suffix := w.pick("", "", "", "_requires_approval", "_blocked", "none"); suffix != "none" {
			held = append(held, "tool:"+tool+suffix)
		}
	}
	return held
}

func (w *world) policyText() string {
	text := `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
approvers: [{user: cat}]
approval_policies:
  - {name: default, approvers: [cat]}
  - {name: large, when: arguments.n > 5}
  - {name: bobs, when: user == "bob"}
models: [{model_id: m, api: openai, max_output_tokens: 10, usd_per_million: {input: 1, output: 2}}]
identity_providers:
  - name: idp
    issuer: https://idp.example
    audience: remit
    rules:
      - {when: 'claims.sub == "bot"', tenant: acme, agent: x, role: r0}
      - {group: staff, tenant: acme, team: red, role: r1}
roles:
`
	for _, role := range worldRoles {
		text += fmt.Sprintf("  - {name: %s, scopes: [%s]%s%s}\n", role, strings.Join(w.toolScopes(), ", "),
			w.sometimes(5, ", allowed_risk_tiers: [reversible_write]"), w.sometimes(4, ", conditions: [{require: arguments.n < 9}]"))
	}
	text += "tools:\n"
	for _, tool := range worldTools {
		text += "  - {tool_id: " + tool + ", owner_team: t, execution_type: local_sdk, cost_per_call_usd: 0, summary: s, rollback_owner: t" +
			", risk_tier: " + w.pick("read_only", "reversible_write", "reversible_write", "financial") +
			w.sometimes(3, ", approval_policy: "+w.pick("large", "bobs")) + w.sometimes(12, ", enabled: false") +
			w.sometimes(5, ", allowed_tenants: [acme]") + w.sometimes(5, ", allowed_teams: [red]") +
			w.sometimes(3, ", allowed_users: "+w.pick("[ann]", "[ann, bob]")) + w.sometimes(5, ", allowed_models: [m]") +
			w.sometimes(4, ", allowed_agents: "+w.pick("[x]", `["x@1.*", y]`)) +
			w.sometimes(3, ", conditions: [{require: '"+w.pick("arguments.n > 0", `user == "ann"`, `agent.id != "x"`, `tenant == "acme"`)+"'}]") + "}\n"
	}
	until := now.Add(time.Hour).Format(time.RFC3339)
	return text + w.sometimes(5, "limits: [{name: l, match: {user: bob}, per: [tenant], window: day, max_calls: 9}]\n") +
		w.sometimes(3, fmt.Sprintf("observe: [{%s, until: %q}]\n", w.pick("tenant: acme", "tenant: acme, role: r0"), until))
}

func (w *world) newCredentials() credentials {
	w.made++
	id := fmt.Sprint("k", w.made)
	return credentials{id, id}
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{state: newState(), t: t, random: rand.New(rand.NewPCG(seed, 0))}
	w.record(t, testbed.Must(w.adoptRoot(credentials{"root", "root"}, now))...)
	w.text = w.policyText()
	testbed.Must(w.tryApply(t, "root", file(w.text)))
	for i := range 6 {
		grant := api.Grant{
			Tenant: w.pick("acme", "acme", "globex"), Role: w.pick(worldRoles...), Team: w.pick("", "red", "blue"),
			User: w.pick("", "", "ann", "bob"), Agent: w.pick("", "", "x", "x@2", "y"), Scopes: scopes(w.sometimes(3, "assert:user")),
		}
		if i == 0 {
			grant.Agent, grant.Scopes = "", scopes("admin:keys")
		}
		w.record(t, testbed.Must(w.createKey("root", api.KeyRequest{Grant: grant}, w.newCredentials(), now)))
	}
	w.exchange(botClaims(), nil)
	w.exchange(personClaims("ann"), nil)
	w.exchange(personClaims("bob"), botClaims())
	for _, parent := range slices.Clone(w.KeysAfter("root")) {
		request := api.DelegationRequest{Agent: "sub", Scopes: []string{"tool:" + w.pick(worldTools...) + w.pick("", "_requires_approval")}}
		if created, _, err := w.delegate(parent.KeyID, request, w.newCredentials(), now); err == nil && w.random.IntN(2) == 0 {
			w.record(t, created...)
		}
	}
	targets := []api.FreezeTarget{{Tool: "a"}, {User: "ann"}, {Agent: "x"}, {KeyID: "k2"}, {Tenant: "globex"}, {Model: "m"}}
	for i := range w.random.IntN(3) {
		target := targets[w.random.IntN(len(targets))]
		w.record(t, &events.FreezeSet{Revision: w.revision(events.Actor{}), FreezeID: fmt.Sprint("f", i), FreezeTarget: target})
	}
	return w
}

func botClaims() identity.Claims {
	return identity.Claims{"iss": "https://idp.example", "sub": "bot", "iat": float64(now.Unix())}
}

func personClaims(user string) identity.Claims {
	return identity.Claims{
		"iss": "https://idp.example", "sub": user, "iat": float64(now.Unix()), "email": user, "email_verified": true, "groups": []any{"staff"},
	}
}

// exchange returns the key that the registry gives for tokens.
func (w *world) exchange(subject, actor identity.Claims) *catalog.Key {
	caused, key, err := w.issueKey(commands.KeyIssue{Subject: subject, Actor: actor, SecretSHA256: w.newCredentials().secretSHA256}, now)
	if err != nil {
		w.t.Fatal(err)
	}
	w.record(w.t, caused...)
	return w.Key(key.KeyID)
}

// resultOrder lists the results from the narrowest access to the widest. "" is none.
var resultOrder = []api.ReachResult{"", api.ReachFrozen, api.ReachNeedsApproval, api.ReachObserved, api.ReachAllowed}

func wider(a, b api.ReachResult) api.ReachResult {
	return resultOrder[max(slices.Index(resultOrder, a), slices.Index(resultOrder, b))]
}

// decide judges one call as authorization does.
func (w *world) decide(key *catalog.Key, intent *api.Intent) api.ReachResult {
	judgeBy := func(registry catalog.Snapshot) judge.Result {
		return judge.CallOrObserve(registry, key, registry.Call(key, intent, events.Metering{}), map[string]any{"n": int64(1)}, nil, now)
	}
	unfrozen := w.Snapshot
	unfrozen.Freezes = nil
	switch result := judgeBy(w.Snapshot); {
	case result.Denial != nil && result.Denial.Reason == api.ReasonFrozen && judgeBy(unfrozen).Denial == nil:
		return api.ReachFrozen
	case result.Denial != nil:
		return ""
	case result.Observation != nil && (result.Observation.Denials != nil || result.Observation.Cause != ""):
		return api.ReachObserved
	case result.Cause != "":
		return api.ReachNeedsApproval
	default:
		return api.ReachAllowed
	}
}

// bestCall returns the widest result among all the calls that some keys can make of a tool while naming one of the users.
func (w *world) bestCall(keys []*catalog.Key, tool string, users ...string) (best api.ReachResult) {
	for _, key := range keys {
		for _, user := range users {
			for _, agent := range worldAgents {
				for _, model := range []string{"", "m"} {
					best = wider(best, w.decide(key, &api.Intent{Tool: tool, User: user, Agent: agent, Model: model}))
					if best == api.ReachAllowed {
						return best
					}
				}
			}
		}
	}
	return best
}

// creatable returns the keys that a creator really gets in a tenant, with any names, for some roles and sets of scopes.
func (w *world) creatable(creator, tenant string, roles []string, scopeSets ...[]string) (keys []*catalog.Key) {
	for _, role := range roles {
		for _, held := range scopeSets {
			for _, user := range []string{"", "ann", "bob"} {
				for _, team := range []string{"", "red"} {
					for _, agent := range []string{"", "x", "y"} {
						grant := api.Grant{Tenant: tenant, Role: role, Scopes: held, User: user, Team: team, Agent: agent}
						if created, err := w.createKey(creator, api.KeyRequest{Grant: grant}, credentials{keyID: "new"}, now); err == nil {
							keys = append(keys, &catalog.Key{KeyCreated: created})
						}
					}
				}
			}
		}
	}
	return keys
}

// compare fails if the answer has less than real calls achieve. It may have more only if it says that a rule on names,
// which it cannot solve, must also be met.
func (w *world) compare(what string, listed *api.Reach, actual api.ReachResult, tally map[api.ReachResult]int) {
	w.t.Helper()
	if listed == nil {
		listed = new(api.Reach)
	}
	readsNames := func(rule string) bool { return !strings.Contains(rule, "arguments") }
	isHedged := slices.ContainsFunc(slices.Concat(listed.Conditions, listed.ApprovalWhen), readsNames)
	if listed.Result != actual && (!isHedged || wider(listed.Result, actual) == actual) {
		w.t.Fatalf("%s: the answer is %+v, and the best real call is %q\n%s\nfreezes: %d", what, *listed, actual, w.text, len(w.Freezes))
	}
	tally[actual]++
}

func findPath(paths []api.AccessPath, isIt func(*api.AccessPath) bool) *api.AccessPath {
	for i := range paths {
		if isIt(&paths[i]) {
			return &paths[i]
		}
	}
	return new(api.AccessPath)
}

func (w *world) compareTool(tool string, tally map[api.ReachResult]int) {
	paths := w.allPaths("root", commands.AccessQuestion{Tool: tool}, 7)
	check := func(kind api.AccessKind, tenant, name string, keys ...*catalog.Key) {
		path := findPath(paths, func(path *api.AccessPath) bool {
			return path.Kind == kind && path.Tenant == tenant && (path.KeyID == name || path.Origin() == name || (kind == api.AccessRole && path.Role == name))
		})
		w.compare(fmt.Sprint(tool, " by ", kind, " ", name, " in ", tenant), path.Reach, w.bestCall(keys, tool, "", "ann", "bob"), tally)
	}
	for _, key := range w.KeysAfter("") {
		kind := api.AccessKey
		if key.IsDelegated() {
			kind = api.AccessSubAgent
		} else if key.Identity.ActsForPerson() {
			kind = api.AccessKeyForPerson
		}
		check(kind, key.Tenant, key.KeyID, key)
	}
	for _, tenant := range []string{"acme", "globex"} {
		for _, role := range worldRoles {
			check(api.AccessRole, tenant, role, w.creatable("root", tenant, []string{role}, nil)...)
		}
		for _, creator := range []string{"root", "k1"} {
			sets := [][]string{nil, {"tool:" + tool}, {"tool:" + tool + "_requires_approval"}, {"admin:keys"}, {"delegate"}}
			check(api.AccessKeyCreator, tenant, creator, w.creatable(creator, tenant, append([]string{""}, worldRoles...), sets...)...)
		}
	}

	// The keys of people who have none yet are made in a copy, so that the answer above knows nothing of them.
	later := &world{state: newState(), t: w.t, made: w.made}
	later.Catalog = w.Clone()
	var own, acting []*catalog.Key
	for _, user := range []string{"ann", "bob", "zoe"} {
		own = append(own, later.exchange(personClaims(user), nil))
		acting = append(acting, later.exchange(personClaims(user), botClaims()))
	}
	check(api.AccessIdentityRule, "acme", "idp.rules[0]", later.exchange(botClaims(), nil))
	check(api.AccessIdentityRule, "acme", "idp.rules[1]", own...)
	check(api.AccessRuleForPerson, "acme", "idp.rules[0] for idp.rules[1]", acting...)
}

func (w *world) compareUser(user string, tally map[api.ReachResult]int) {
	paths := w.allPaths("root", commands.AccessQuestion{User: user}, 3)
	for _, key := range w.KeysAfter("") {
		path := findPath(paths, func(path *api.AccessPath) bool { return path.KeyID == key.KeyID && path.Kind != api.AccessKeyCreator })
		if key.User != "" && (key.User == user) != (path.KeyID != "") {
			w.t.Fatalf("the key of %s is %+v in the answer about %s", key.User, path, user)
		}
		if key.User != "" && key.User != user {
			continue
		}
		for _, tool := range worldTools {
			var listed *api.Reach
			if at := slices.IndexFunc(path.Tools, func(reached api.Reach) bool { return reached.ID == tool }); at >= 0 {
				listed = &path.Tools[at]
			}
			w.compare(fmt.Sprint(tool, " by ", key.KeyID, " for ", user), listed, w.bestCall([]*catalog.Key{key}, tool, user), tally)
		}
	}
}

func TestAccessAgreesWithRealDecisions(t *testing.T) {
	tally := map[api.ReachResult]int{}
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed)
			for _, tool := range worldTools {
				w.compareTool(tool, tally)
			}
			for _, user := range worldUsers {
				w.compareUser(user, tally)
			}
		})
	}
	for _, result := range resultOrder {
		if tally[result] < 50 {
			t.Errorf("only %d comparisons had the result %q", tally[result], result)
		}
	}
}
