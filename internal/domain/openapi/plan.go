package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxOperations limits the operations in a description.
//
//remit:limit Policies | count | Operations in an OpenAPI description
const MaxOperations = 20_000

// Options are the user's choices for an import. Errors name them by their flags.
type Options struct {
	// Prefix is the id of the API's entry, and the first part of its tools' ids. The default comes from the title.
	Prefix  string
	BaseURL string
	Owner   string
	// Auth and AuthHeader, if set, replace the description's security schemes.
	Auth       policy.APIAuth
	AuthHeader string
	// Tags and Operations choose the operations that have any of these tags or ids. With neither, all are chosen.
	Tags, Operations []string
}

// Status is what an import does with an operation.
type Status string

// The statuses. Only an operation that is Added changes the policy.
const (
	Added     Status = "added"
	Unchanged Status = "unchanged"
	Changed   Status = "changed"
	Vanished  Status = "vanished"
	Skipped   Status = "skipped"
)

// Outcome is what became of one operation.
type Outcome struct {
	Status Status `json:"status"`
	// Operation is its method and path.
	Operation string          `json:"operation"`
	ToolID    string          `json:"tool_id,omitempty"`
	RiskTier  policy.RiskTier `json:"risk_tier,omitempty"`
	// Cause says why it was skipped.
	Cause string `json:"cause,omitempty"`
	// LeftOut lists the optional inputs that an added tool lacks, each with its cause.
	LeftOut []string `json:"left_out,omitempty"`
}

// Plan is what an import adds to a policy, and what it has found.
type Plan struct {
	Prefix string
	// Servers has the entries that the chosen operations use, including those that the policy already has. Tools has
	// only new entries.
	Servers  []policy.APIServer
	Tools    []policy.Tool
	Outcomes []Outcome
	Warnings []string
}

// planner holds the state of one call of Spec.Plan.
type planner struct {
	Plan
	spec    *Spec
	options Options
	current *policy.Policy
	all     []*operation
	// usual is the endpoint of the entry whose id is the prefix.
	usual endpoint
	// isAuthGiven is set if the description's security schemes do not count.
	isAuthGiven bool
	// earlier lists the tools that the policy has for this API, and entries gives an operation's.
	earlier []*policy.Tool
	entries map[*operation]*policy.Tool
	ids     map[*operation]string
}

// Plan says which entries a policy needs for the description's operations. It never changes an entry that the policy has.
func (s *Spec) Plan(options Options, current *policy.Document) (*Plan, error) {
	p := &planner{spec: s, options: options, current: policy.New(current), all: s.operations()}
	if len(p.all) > MaxOperations {
		return nil, fmt.Errorf("it has more than %d operations", MaxOperations)
	}
	p.Prefix = cmp.Or(options.Prefix, s.Prefix())
	if p.Prefix == "" {
		return nil, errors.New("the description's title does not make a name for the API; give one with --prefix, such as crm")
	}
	if err := cmp.Or(checkPrefix(p.Prefix), p.checkChoice()); err != nil {
		return nil, err
	}
	p.matchEntries()
	if err := p.chooseEndpoint(); err != nil {
		return nil, err
	}
	for _, op := range p.all {
		if p.isChosen(op) {
			p.Outcomes = append(p.Outcomes, p.planOperation(op))
		}
	}
	p.addVanished()
	return &p.Plan, nil
}

// matchEntries finds each operation's entry in the policy, or else the id of its new one. An entry is found by its method
// and path, so that a person may rename it, and then by its id, so that a moved operation counts as changed.
func (p *planner) matchEntries() {
	byRoute := map[string]*policy.Tool{}
	for i := range p.current.Document.Tools {
		tool := &p.current.Document.Tools[i]
		if tool.Request != nil && (tool.APIServer == p.Prefix || strings.HasPrefix(tool.APIServer, p.Prefix+".")) {
			p.earlier = append(p.earlier, tool)
			key := route(string(tool.Request.Method), tool.Request.Path)
			byRoute[key] = cmp.Or(byRoute[key], tool)
		}
	}
	p.entries = map[*operation]*policy.Tool{}
	wanted := map[string]int{}
	for _, op := range p.all {
		p.entries[op] = byRoute[route(op.method, op.path)]
		for _, name := range slices.Compact(op.names()) {
			wanted[name]++
		}
	}
	moved := map[string]*policy.Tool{}
	for _, tool := range p.withoutOperation() {
		moved[tool.ToolID] = tool
	}
	p.ids = map[*operation]string{}
	for _, op := range p.all {
		for _, name := range op.names() {
			id := p.Prefix + "." + name
			p.ids[op] = id
			if wanted[name] == 1 && (p.current.Tools[id] == nil || moved[id] != nil) {
				break
			}
		}
		p.entries[op] = cmp.Or(p.entries[op], moved[p.ids[op]])
	}
}

// withoutOperation lists the API's imported tools whose method and path the description does not have.
func (p *planner) withoutOperation() []*policy.Tool {
	routes := map[string]bool{}
	for _, op := range p.all {
		routes[route(op.method, op.path)] = true
	}
	return slices.DeleteFunc(slices.Clone(p.earlier), func(tool *policy.Tool) bool {
		return tool.OperationHash == "" || routes[route(string(tool.Request.Method), tool.Request.Path)]
	})
}

func (p *planner) addVanished() {
	matched := map[*policy.Tool]bool{}
	for _, tool := range p.entries {
		matched[tool] = true
	}
	for _, tool := range p.withoutOperation() {
		if !matched[tool] {
			name := string(tool.Request.Method) + " " + tool.Request.Path
			p.Outcomes = append(p.Outcomes, Outcome{Status: Vanished, Operation: name, ToolID: tool.ToolID, RiskTier: tool.RiskTier})
		}
	}
}

// checkChoice returns an error for a tag or an id that no operation has.
func (p *planner) checkChoice() error {
	var tags []string
	for _, op := range p.all {
		tags = append(tags, op.tags()...)
	}
	tags = slices.Compact(slices.Sorted(slices.Values(tags)))
	for _, wanted := range p.options.Tags {
		if !slices.ContainsFunc(tags, func(tag string) bool { return strings.EqualFold(tag, wanted) }) {
			return fmt.Errorf("no operation has the tag %q; the tags are: %.1000s", wanted, cmp.Or(strings.Join(tags, ", "), "none"))
		}
	}
	for _, wanted := range p.options.Operations {
		if !slices.ContainsFunc(p.all, func(op *operation) bool { return p.isCalled(op, wanted) }) {
			return fmt.Errorf("no operation is called %q; give its operationId, or its method and path as --dry-run lists them", wanted)
		}
	}
	return nil
}

func (p *planner) isCalled(op *operation, name string) bool {
	return name == op.id() || name == op.String() || slices.Contains(op.names(), strings.TrimPrefix(name, p.Prefix+"."))
}

func (p *planner) isChosen(op *operation) bool {
	for _, tag := range op.tags() {
		if slices.ContainsFunc(p.options.Tags, func(wanted string) bool { return strings.EqualFold(tag, wanted) }) {
			return true
		}
	}
	choosesAll := len(p.options.Tags)+len(p.options.Operations) == 0
	return choosesAll || slices.ContainsFunc(p.options.Operations, func(name string) bool { return p.isCalled(op, name) })
}

// chooseEndpoint sets the API's usual endpoint: that of the policy's entry if there is one, and otherwise by the options
// and the description.
func (p *planner) chooseEndpoint() error {
	given, err := p.givenSignIn()
	if err != nil {
		return err
	}
	stated := p.spec.usualSignIn(p.all)
	base, err := p.spec.baseURL(p.options.BaseURL)
	p.usual = endpoint{base, cmp.Or(given, stated)}
	p.isAuthGiven = given != signIn{}
	if server := p.current.APIServers[p.Prefix]; server != nil && (err == nil || p.options.BaseURL == "") {
		return p.keepEndpoint(server, stated)
	}
	if path := pathOf(p.spec.statedURL()); path != "" && pathOf(base) == "" {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the description's own server has the path %.200s, and %s has none", path, base))
	}
	return err
}

func (p *planner) givenSignIn() (signIn, error) {
	given := signIn{p.options.Auth, p.options.AuthHeader}
	if given.header != "" {
		given.auth = cmp.Or(given.auth, policy.APIAuthKey)
	}
	switch {
	case given.auth != "" && !slices.Contains(given.auth.Choices(), string(given.auth)):
		return given, fmt.Errorf("--auth must be one of %s", strings.Join(given.auth.Choices(), ", "))
	case (given.auth == policy.APIAuthKey) != (given.header != ""):
		return given, errors.New("--auth api_key and --auth-header go together, as in --auth api_key --auth-header X-API-Key")
	case given.header != "":
		return given, apirequest.CheckAuthHeader(given.header)
	}
	return given, nil
}

// keepEndpoint takes the endpoint from the policy's entry. It fails if the options contradict the entry, or if the entry
// seems to be another API's, whose address and credential the new tools must not get.
func (p *planner) keepEndpoint(server *policy.APIServer, stated signIn) error {
	kept := endpoint{strings.TrimRight(server.URL, "/"), signIn{cmp.Or(server.Auth, policy.APIAuthNone), server.AuthHeader}}
	if server.Auth == "" && server.Credential != "" {
		kept.auth = policy.APIAuthBearer
	}
	isUnused := len(p.earlier) == 0 && p.usual.url == ""
	isKnown := isUnused || slices.ContainsFunc(p.all, func(op *operation) bool { return p.entries[op] != nil })
	switch {
	case kept.url != p.usual.url && (p.options.BaseURL != "" || !isKnown):
		return fmt.Errorf("the policy already has the API %s, at %s; give that as --base-url if this is the same API, or else another --prefix",
			p.Prefix, server.URL)
	case p.isAuthGiven && kept.signIn != p.usual.signIn:
		return fmt.Errorf("the policy already has the API %s, with auth: %s; change that there, or leave out --auth", p.Prefix, kept.auth)
	}
	p.usual = kept
	p.isAuthGiven = p.isAuthGiven || kept.signIn != stated
	return nil
}

func (p *planner) endpointOf(op *operation) (at endpoint, err error) {
	at = p.usual
	at.url, err = p.spec.urlOf(op, p.usual.url)
	if err != nil || p.isAuthGiven {
		return at, err
	}
	ways, err := p.spec.signInsOf(op)
	if len(ways) > 0 && !slices.Contains(ways, at.signIn) {
		at.signIn = ways[0]
	}
	return at, err
}

func (p *planner) planOperation(op *operation) Outcome {
	outcome := Outcome{Operation: op.String()}
	var tool *policy.Tool
	var leftOut []string
	at, err := p.endpointOf(op)
	err = cmp.Or(op.err, err)
	if err == nil {
		tool, leftOut, err = p.spec.buildTool(op, at.header, exceptPaths(op, p.all))
	}
	if err != nil {
		outcome.Cause = err.Error()
	}

	entry := p.entries[op]
	switch {
	case entry == nil && err != nil:
		outcome.Status = Skipped
		return outcome
	case entry == nil:
		outcome.Status = Added
		outcome.LeftOut = leftOut
		entry = tool
		p.addTool(tool, p.ids[op], p.serverFor(at))
	case entry.OperationHash != "" && (err != nil || entry.OperationHash != tool.OperationHash):
		outcome.Status = Changed
		p.useServer(p.current.APIServers[entry.APIServer])
	default:
		outcome.Status = Unchanged
		p.useServer(p.current.APIServers[entry.APIServer])
	}
	outcome.ToolID, outcome.RiskTier = entry.ToolID, entry.RiskTier
	return outcome
}

// serverFor returns the entry for an endpoint. Each has its own credential, so that none is sent to another's host.
func (p *planner) serverFor(at endpoint) *policy.APIServer {
	id := p.Prefix
	if at != p.usual {
		id += "." + at.suffix()
	}
	if server := p.current.APIServers[id]; server != nil {
		return server
	}
	server := &policy.APIServer{
		ServerID: id, URL: at.url, OwnerTeam: p.options.Owner, Auth: at.auth, AuthHeader: at.header,
		Defaults: &policy.ToolDefaults{CostPerCallUSD: new(api.USD)},
	}
	if usual := p.current.APIServers[p.Prefix]; usual != nil {
		server.OwnerTeam = usual.OwnerTeam
		server.Defaults = usual.Defaults
	}
	if at.auth != policy.APIAuthNone {
		server.Credential = strings.ReplaceAll(id, ".", "-")
	}
	return server
}

func (p *planner) useServer(server *policy.APIServer) {
	if server != nil && !slices.ContainsFunc(p.Servers, func(used policy.APIServer) bool { return used.ServerID == server.ServerID }) {
		p.Servers = append(p.Servers, *server)
	}
}

// addTool adds a new entry, which is free unless its server's defaults give a price.
func (p *planner) addTool(tool *policy.Tool, id string, server *policy.APIServer) {
	tool.ToolID, tool.APIServer = id, server.ServerID
	defaults := cmp.Or(server.Defaults, new(policy.ToolDefaults))
	if defaults.CostPerCallUSD == nil && defaults.MaxCostPerCallUSD == nil {
		tool.CostPerCallUSD = new(api.USD)
	}
	if defaults.RiskTier.High() && defaults.RiskTier != "" { // a person has said that the API's tools are at least this risky
		tool.RiskTier = defaults.RiskTier
	}
	if tool.RiskTier == policy.ReadOnly {
		tool.VisibleArguments = nil
	}
	p.useServer(server)
	p.Tools = append(p.Tools, *tool)
}
