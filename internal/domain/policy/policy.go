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

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const (
	// DefaultToolTimeout is the time-out of a tool that states none.
	DefaultToolTimeout = 30 * time.Second
	// ModelTimeout is the time-out of a model call that an agent makes itself.
	ModelTimeout = 10 * time.Minute
	// ProxiedModelTimeout is the longest that a call through the model proxy may go on, even if it is never idle.
	ProxiedModelTimeout = 2 * time.Hour
)

// Policy is a Document arranged for judging calls. It never changes, and is safe for concurrent use.
type Policy struct {
	Document *Document

	Tenants   map[string]bool
	Roles     map[string]*Role
	Models    map[string]*Model
	Tools     map[string]*ToolRules
	Approvals map[string]*ApprovalPolicy
	// Counters holds every count that the policy asks for, by name.
	Counters   map[string]*Counter
	Merchants  map[string]*Merchant
	MCPServers map[string]*MCPServer
	// Rails is never nil.
	Rails *Rails

	limits []*Counter
	// listed finds what is offered over MCP. It holds nil for a name that two entries would have.
	listed   map[listedName]*ToolRules
	rails    railIndex
	programs sync.Map `snapshot:"-"`
}

// ToolRules is a tool with all that follows from the rest of the policy.
type ToolRules struct {
	*Tool
	// Hash is SchemaHash, or its default.
	Hash string
	// Scopes is RequiredScopes, or its default.
	Scopes []string
	// Approval is the approval policy that the tool is under, or nil.
	Approval *ApprovalPolicy
	// Retention is how long the tool's payloads are kept, or 0 if it does not say.
	Retention time.Duration

	counters []*Counter
	compiled compiledSchema `snapshot:"-"`
}

type compiledSchema struct {
	once   sync.Once
	schema *Schema
	err    error
}

// Load reads the JSON of a Document that was checked when it was applied.
func Load(stored []byte) (*Policy, error) {
	document := new(Document)
	if err := json.Unmarshal(stored, document, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("the stored policy cannot be read: %w", err)
	}
	return New(document), nil
}

// JSON is the form in which the document is stored. Equal documents give equal bytes.
func (d *Document) JSON() ([]byte, error) { return json.Marshal(d, json.Deterministic(true)) }

// Stored returns the policy as it is once it has been applied.
func (p *Policy) Stored() (*Policy, error) {
	stored, err := p.Document.JSON()
	if err != nil {
		return nil, err
	}
	return Load(stored)
}

// New arranges a document. It takes any document, checked or not: a rule that is broken fails when it is used.
func New(document *Document) *Policy {
	p := &Policy{
		Document: document, Tenants: map[string]bool{}, Tools: map[string]*ToolRules{}, Counters: map[string]*Counter{},
		Roles:  index(document.Roles, func(role *Role) string { return role.Name }),
		Models: index(document.Models, func(model *Model) string { return model.ModelID }),

		Merchants: index(document.Merchants, func(merchant *Merchant) string { return merchant.MerchantID }),
		Rails:     cmp.Or(document.Rails, new(Rails)),

		MCPServers: index(document.MCPServers, func(server *MCPServer) string { return server.ServerID }),
		listed:     map[listedName]*ToolRules{},
	}
	p.rails = p.Rails.index()
	for _, tenant := range document.Tenants {
		p.Tenants[tenant.TenantID] = true
	}
	for i := range document.Limits {
		p.limits = append(p.limits, p.counter(&document.Limits[i]))
	}
	p.Approvals = index(slices.Clone(document.ApprovalPolicies), func(approval *ApprovalPolicy) string { return approval.Name })
	for _, approval := range p.Approvals {
		approval.inherit(p.Approvals[DefaultApprovalPolicy])
	}
	retention := index(document.RetentionPolicies, func(retention *RetentionPolicy) string { return retention.Name })
	for i := range document.Tools {
		tool := p.arrange(&document.Tools[i])
		if kept := retention[tool.RetentionPolicy]; kept != nil {
			tool.Retention = time.Duration(kept.Keep)
		}
		p.Tools[tool.ToolID] = tool
		p.list(tool)
	}
	return p
}

func index[T any](entries []T, name func(*T) string) map[string]*T {
	named := make(map[string]*T, len(entries))
	for i := range entries {
		named[name(&entries[i])] = &entries[i]
	}
	return named
}

func (p *Policy) arrange(tool *Tool) *ToolRules {
	rules := &ToolRules{Tool: tool, Hash: tool.SchemaHash, Scopes: tool.RequiredScopes}
	if rules.Hash == "" {
		canonical, _ := arguments.Canonical(tool.schema()) // it was decoded as JSON
		sum := sha256.Sum256(canonical)
		rules.Hash = "sha256:" + hex.EncodeToString(sum[:])
	}
	if len(rules.Scopes) == 0 {
		rules.Scopes = []string{scope.ToolPrefix + tool.ToolID}
	}
	if name := tool.ApprovalPolicyName(); name != NoApprovalPolicy {
		rules.Approval = cmp.Or(p.Approvals[name], &ApprovalPolicy{Name: name}) // a missing one asks every time
	}
	rules.counters = p.toolCounters(rules)
	return rules
}

// HasMerchant reports whether the policy lists a merchant.
func (p *Policy) HasMerchant(id string) bool { return p.Merchants[id] != nil }

// Webhook returns the webhook with an address, or nil.
func (p *Policy) Webhook(url string) *Webhook {
	if at := slices.IndexFunc(p.Document.Webhooks, func(webhook Webhook) bool { return webhook.URL == url }); at >= 0 {
		return &p.Document.Webhooks[at]
	}
	return nil
}

// HasMCPServer reports whether the policy lists an MCP server.
func (p *Policy) HasMCPServer(id string) bool { return p.MCPServers[id] != nil }

// Timeout is how long a call of the tool may take.
func (t *Tool) Timeout() time.Duration {
	return cmp.Or(time.Duration(t.DefaultTimeoutMS)*time.Millisecond, DefaultToolTimeout)
}

// IsReversible is Reversible, or its default.
func (t *Tool) IsReversible() bool { return *cmp.Or(t.Reversible, new(!t.RiskTier.High())) }

// Schema compiles the tool's input schema, once. A tool without one takes any arguments.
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

// Allows reports whether the list lets a value pass. A missing value passes only a list that was left out.
func (l AllowList) Allows(value string) bool {
	return l == nil || (value != "" && slices.Contains(l, value))
}

// NamesTool reports whether a list of ids and patterns covers a tool. An empty list covers them all.
func NamesTool(patterns []string, toolID string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return scope.Matches(pattern, toolID) })
}
