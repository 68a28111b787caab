package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const (
	// DefaultToolTimeout is the timeout of a tool that states none.
	DefaultToolTimeout = 30 * time.Second
	// ModelTimeout is the timeout of a model call that an agent makes itself, without the model proxy.
	ModelTimeout = 10 * time.Minute
	// ProxiedModelTimeout limits the total time of a call through the model proxy, even one that is never idle.
	//remit:limit Models | duration | The time that a model call takes | The call is cut off
	ProxiedModelTimeout = 2 * time.Hour
)

// Policy is a Document with indexes and defaults, ready for deciding calls. It must not be changed after New, and is
// safe for concurrent use.
type Policy struct {
	Document *Document

	Tenants map[string]bool
	Roles   map[string]*Role
	Models  map[string]*Model
	Tools   map[string]*ToolRules
	// Approvals holds the approval policies by name, with the fields that they inherit filled in.
	Approvals map[string]*ApprovalPolicy
	// Counters holds every counter by name, including those that tools and approval policies imply.
	Counters   map[string]*Counter
	Merchants  map[string]*Merchant
	MCPServers map[string]*MCPServer
	APIServers map[string]*APIServer
	// WideFlows are the flows that count the labels of keys or users.
	WideFlows []*Flow
	// Rails is never nil.
	Rails *Rails

	// limits holds the counters of the file's limits section, in order.
	limits []*Counter
	// argumentLimits holds those of them that need a call's arguments.
	argumentLimits []*Counter
	// listed indexes the tools by the names that MCP clients use. It holds nil for a name that two entries share.
	listed map[listedName]*ToolRules
	rails  railIndex
	// observed holds the entries under observe, by tenant.
	observed map[string][]*Observe
	unlisted unlisted
	// programs caches compiled CEL expressions by their source.
	programs sync.Map `snapshot:"-"`
}

// ToolRules is a tool's entry with its defaults applied and its references to other sections resolved.
type ToolRules struct {
	*Tool
	// Hash is SchemaHash, or its default.
	Hash string
	// Scopes is RequiredScopes, or its default.
	Scopes []string
	// Approval is the tool's approval policy, or nil if it has none.
	Approval *ApprovalPolicy
	// API is the entry that the tool's api_server names, or nil.
	API *APIServer
	// Retention is how long the tool's payloads are kept, or 0 if it names no retention policy.
	Retention time.Duration
	// Gives is Tool.AllLabels, and Flows are the flows that cover the tool. No flow covers an unlisted tool.
	Gives []string
	Flows []*Flow
	// Unlisted is set for the rules of tools that have no entry; see RulesFor. Unpriced is set if they have no price either.
	Unlisted, Unpriced bool
	// Prerequisites has one entry for each of Requires.
	Prerequisites []Prerequisite
	// Remembered has each list of this tool's arguments that another tool's prerequisite compares. If any tool requires
	// this one, the first list is empty, and stands for a call with any arguments.
	Remembered [][]string

	counters []*Counter
	// values lists the arguments that rules need of every call; see NeedValue.
	values   []events.ValueName
	compiled compiledSchema `snapshot:"-"`
}

type compiledSchema struct {
	once   sync.Once
	schema *Schema
	err    error
}

// Load reads a policy in the form that the log stores. It does not check the policy, which was done when it was
// applied.
func Load(stored []byte) (*Policy, error) {
	document := new(Document)
	if err := json.Unmarshal(stored, document, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("the stored policy cannot be read: %w", err)
	}
	return New(document), nil
}

// JSON returns the form in which the log stores the document. Equal documents give equal bytes.
func (d *Document) JSON() ([]byte, error) { return json.Marshal(d, json.Deterministic(true)) }

// Stored returns the policy as services will see it once it is applied: encoded as JSON and loaded again.
func (p *Policy) Stored() (*Policy, error) {
	stored, err := p.Document.JSON()
	if err != nil {
		return nil, err
	}
	return Load(stored)
}

// New indexes a document. It accepts one that has not been checked: a broken rule fails when it is used.
func New(document *Document) *Policy {
	p := &Policy{
		Document:   document,
		Tenants:    map[string]bool{},
		Roles:      index(document.Roles, func(role *Role) string { return role.Name }),
		Models:     index(document.Models, func(model *Model) string { return model.ModelID }),
		Tools:      map[string]*ToolRules{},
		Counters:   map[string]*Counter{},
		Merchants:  index(document.Merchants, func(merchant *Merchant) string { return merchant.MerchantID }),
		MCPServers: index(document.MCPServers, func(server *MCPServer) string { return server.ServerID }),
		APIServers: index(document.APIServers, func(server *APIServer) string { return server.ServerID }),
		Rails:      cmp.Or(document.Rails, new(Rails)),
		listed:     map[listedName]*ToolRules{},
		observed:   map[string][]*Observe{},
	}
	p.rails = p.Rails.index()
	for _, tenant := range document.Tenants {
		p.Tenants[tenant.TenantID] = true
	}
	for i := range document.Limits {
		p.limits = append(p.limits, p.addCounter(&document.Limits[i]))
	}
	// The approval policies are cloned, so that inherited fields do not end up in the stored document.
	p.Approvals = index(slices.Clone(document.ApprovalPolicies), func(approval *ApprovalPolicy) string { return approval.Name })
	for _, approval := range p.Approvals {
		approval.inherit(p.Approvals[DefaultApprovalPolicy])
	}
	retention := index(document.RetentionPolicies, func(retention *RetentionPolicy) string { return retention.Name })
	for i := range document.Tools {
		tool := p.newToolRules(&document.Tools[i])
		if kept := retention[tool.RetentionPolicy]; kept != nil {
			tool.Retention = time.Duration(kept.Keep)
		}
		p.Tools[tool.ToolID] = tool
		p.addListed(tool)
	}
	p.resolveFlows()
	p.resolveRequirements()
	p.unlisted = p.newUnlisted()
	for i := range document.Observe {
		entry := &document.Observe[i]
		p.observed[entry.Tenant] = append(p.observed[entry.Tenant], entry)
	}
	p.needFixableValues()
	return p
}

func index[T any](entries []T, name func(*T) string) map[string]*T {
	named := make(map[string]*T, len(entries))
	for i := range entries {
		named[name(&entries[i])] = &entries[i]
	}
	return named
}

func (p *Policy) newToolRules(tool *Tool) *ToolRules {
	rules := &ToolRules{Tool: tool, Hash: tool.SchemaHash, Scopes: tool.RequiredScopes, API: p.APIServers[tool.APIServer]}
	if rules.Hash == "" {
		canonical, _ := arguments.Canonical(tool.schema()) // it was decoded as JSON
		sum := sha256.Sum256(canonical)
		rules.Hash = "sha256:" + hex.EncodeToString(sum[:])
	}
	if len(rules.Scopes) == 0 {
		rules.Scopes = []string{scope.ToolPrefix + tool.ToolID}
	}
	if name := tool.ApprovalPolicyName(); name != NoApprovalPolicy {
		// If the named policy is missing, an empty one takes its place, under which every call needs approval.
		rules.Approval = cmp.Or(p.Approvals[name], &ApprovalPolicy{Name: name})
	}
	rules.Gives = tool.AllLabels()
	rules.counters = p.toolCounters(rules)
	return rules
}

// HasMerchant reports whether the policy lists a merchant.
func (p *Policy) HasMerchant(id string) bool { return p.Merchants[id] != nil }

// Webhook returns the first webhook with a URL, or nil.
func (p *Policy) Webhook(url string) *Webhook {
	if at := slices.IndexFunc(p.Document.Webhooks, func(webhook Webhook) bool { return webhook.URL == url }); at >= 0 {
		return &p.Document.Webhooks[at]
	}
	return nil
}

// HasMCPServer reports whether the policy lists an MCP server.
func (p *Policy) HasMCPServer(id string) bool { return p.MCPServers[id] != nil }

// Timeout returns how long a call of the tool may take.
func (t *Tool) Timeout() time.Duration {
	return cmp.Or(time.Duration(t.DefaultTimeoutMS)*time.Millisecond, DefaultToolTimeout)
}

// IsReversible returns Reversible, or the default for the tool's risk tier.
func (t *Tool) IsReversible() bool {
	if t.Reversible != nil {
		return *t.Reversible
	}
	return !t.RiskTier.High()
}

// Schema returns the tool's input schema, which is compiled on first use. A tool without one accepts any arguments.
func (t *ToolRules) Schema() (*Schema, error) {
	t.compiled.once.Do(func() { t.compiled.schema, t.compiled.err = CompileSchema(t.schema()) })
	return t.compiled.schema, t.compiled.err
}

func (t *Tool) schema() []byte {
	if t.InputSchema == nil {
		return []byte("{}")
	}
	return t.InputSchema
}

// Allows reports whether the list allows a value. The value "" is allowed only if the list was left out.
func (l AllowList) Allows(value string) bool {
	return l == nil || (value != "" && slices.Contains(l, value))
}

// AllowsAll reports whether the list allows each of the values.
func (l AllowList) AllowsAll(values []string) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return !l.Allows(value) })
}

// NamesTool reports whether a list of tool ids and patterns matches a tool. An empty list matches every tool.
func NamesTool(patterns []string, toolID string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return scope.Matches(pattern, toolID) })
}
