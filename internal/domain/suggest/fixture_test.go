package suggest

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/testbed"
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

const basePolicy = `# The platform team's policy.
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles:
  - name: bot # answers customers
    scopes:
      - tool:search
      - tool:wipe_blocked
      - tool:mail.*_requires_approval
  - {name: reader, scopes: [tool:idle], allowed_risk_tiers: [read_only]}
  - {name: "odd: #role", scopes: ["tool:crm.*"], conditions: [{tools: ["mail.*"], require: "!has(arguments.bcc)"}]}
models:
  - {catalog: openai/gpt-5.5, credential: acme-ai, base_url: "https://acme.example/v1", allowed_tenants: [acme]}
  - {catalog: openai/gpt-5.4-nano, credential: globex-ai, base_url: "https://globex.example/v1", allowed_tenants: [globex]}
mcp_servers: [{server_id: crm, owner_team: sales, url: "https://crm.example/mcp"}]
tools:
  - &tool {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01, summary: s}
  - {<<: *tool, tool_id: idle}
  - {<<: *tool, tool_id: wipe}
  - {<<: *tool, tool_id: mail.read}
  - {<<: *tool, tool_id: small, conditions: [{require: "arguments.n < 5"}]}
  - {<<: *tool, tool_id: "off", enabled: false}
  - {<<: *tool, tool_id: anns, allowed_users: [ann]}
  - {<<: *tool, tool_id: acmes, allowed_tenants: [acme]}
  - {<<: *tool, tool_id: ledger.read, required_scopes: [tool:books]}
  - {<<: *tool, tool_id: ledger.pay, required_scopes: [tool:books], risk_tier: financial, rollback_owner: t}
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
observe:
  - {tenant: acme, until: 2027-01-15}
  - {tenant: globex, until: 2027-01-15}
`

// world makes calls under a policy, and keeps those that ran.
type world struct {
	t       *testing.T
	files   []api.PolicyFile
	inForce *policy.Policy
	keys    []*catalog.Key
	ran     []ranCall
	usage   Usage
}

type ranCall struct {
	*Group
	key       *catalog.Key
	arguments map[string]any
}

func newWorld(t *testing.T, sources ...string) *world {
	w := &world{t: t}
	for i, source := range sources {
		w.files = append(w.files, api.PolicyFile{Name: fmt.Sprint(i, ".yaml"), Content: []byte(source)})
	}
	w.inForce = read(t, w.files)
	return w
}

func read(t *testing.T, files []api.PolicyFile) *policy.Policy {
	t.Helper()
	file, err := policyfile.ReadFiles(files)
	if err != nil {
		t.Fatalf("%v\n%s", err, files[0].Content)
	}
	return testbed.Must(file.Stored())
}

func (w *world) key(grant api.Grant) *catalog.Key {
	key := &catalog.Key{KeyCreated: &events.KeyCreated{KeyID: fmt.Sprint("key_", len(w.keys)), Grant: grant}}
	w.keys = append(w.keys, key)
	return key
}

// call makes one call. It returns the call's group, or nil if the call was denied. Proxied may be nil.
func (w *world) call(key *catalog.Key, intent api.Intent, arguments map[string]any, proxied *judge.Proxied) *Group {
	registry := catalog.Snapshot{Policy: w.inForce}
	call := registry.Call(key, &intent, cmp.Or(proxied, new(judge.Proxied)).Metering)
	result := judge.CallOrObserve(registry, key, call, arguments, proxied, now)
	if result.Denial != nil {
		return nil
	}
	group := &Group{Call: *call, Observation: result.Observation, Calls: 1, Last: now.Add(time.Duration(len(w.ran)))}
	class := fnv.New64()
	fmt.Fprintln(class, call.Tenant, call.Role, group.name())
	group.Class = class.Sum64()
	w.ran = append(w.ran, ranCall{group, key, arguments})
	return group
}

func (w *world) callTool(key *catalog.Key, tool string) *Group {
	return w.call(key, api.Intent{Tool: tool}, map[string]any{}, nil)
}

// callMCP calls an unreviewed tool of the server crm, whose hash repeats one digit.
func (w *world) callMCP(key *catalog.Key, name string, digit int, readOnly bool) *Group {
	seen := &events.UnreviewedTool{Server: "crm", Name: name, SchemaHash: hashOf(digit), ReadOnlyHint: readOnly}
	proxied := &judge.Proxied{Metering: events.Metering{ByRemit: true, Forwarded: true}, Unreviewed: seen}
	return w.call(key, api.Intent{Tool: w.inForce.MCPServers["crm"].UnreviewedID(name)}, map[string]any{}, proxied)
}

func hashOf(digit int) string { return "sha256:" + strings.Repeat(fmt.Sprint(digit), 64) }

// suggest makes a suggestion for some files, and returns it with the edited files.
func (w *world) suggest(files []api.PolicyFile, tenant string) (*api.Suggestion, []api.PolicyFile) {
	w.t.Helper()
	traffic := new(Traffic)
	for _, call := range w.ran {
		traffic.Groups = append(traffic.Groups, call.Group)
	}
	request := Request{Base: read(w.t, files), InForce: w.inForce, Keys: w.keys, Tenant: tenant, Now: now}
	suggestion := testbed.Must(NewDraft(request, traffic).Finish(&w.usage))
	edited, err := EditFiles(files, &suggestion)
	if err != nil {
		w.t.Fatalf("%v\n%s", err, suggestion.Policy)
	}
	return &suggestion, edited
}

// suggested returns the policy that a suggestion for every tenant leads to, and the suggestion's summary.
func (w *world) suggested() (*policy.Policy, string) {
	suggestion, edited := w.suggest(w.files, "")
	return read(w.t, edited), strings.Join(Summary(suggestion), "\n")
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	if at := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) }); at >= 0 {
		t.Errorf("%q is missing from:\n%s", parts[at], text)
	}
}
