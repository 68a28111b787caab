package mcpproxy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

const (
	// maxUpstreams limits the sessions with MCP servers, including the processes of stdio servers.
	//remit:limit MCP and hooks | count | Sessions with MCP servers, including their processes
	maxUpstreams = 2000
	// upstreamIdleTimeout is how long an upstream is kept without a call.
	//remit:limit MCP and hooks | duration | The time that a session with an MCP server is idle | The session ends
	upstreamIdleTimeout = 30 * time.Minute
)

// owner is whom an upstream belongs to. Each tenant has its own session with a server. Each user has their own process
// of a stdio server, unless the server's settings say otherwise; calls for no user share one for their tenant.
type owner struct {
	tenant, user string
	// assertedBy is the id of the key, if the user is only a name that the caller has asserted. That keeps a caller
	// from reaching a user's own process by naming that user.
	assertedBy string
	// connectionID is set, in place of the user, for a server with auth: oauth_user.
	connectionID string
}

type upstreamKey struct {
	serverID string
	owner
}

// upstreamPool holds the upstreams of all owners. It is safe for concurrent use.
type upstreamPool struct {
	// load returns the commands that the settings have now. It may be nil.
	load      func() []mcpclient.Command
	homes     string
	protected sandbox.Protected
	getenv    func(variable string) string
	// onChange is called when a server announces that one of its lists has changed.
	onChange func()

	// reloading is held from reading the settings until their commands are in use, so that older ones never replace newer.
	reloading sync.Mutex

	mu       sync.Mutex
	commands []mcpclient.Command
	open     map[upstreamKey]*upstream
	// perUser counts those in open that belong to people's own connections.
	perUser int
	// retired holds upstreams that get no new calls. Each is closed once its calls have ended.
	retired []*upstream
}

// get returns an owner's upstream for a server, or why there can be none. It makes a new one if the server's entry in
// the policy has changed. It does not connect: an upstream does that when it is first used.
func (p *upstreamPool) get(rules *policy.Policy, entry *policy.MCPServer, o owner) (*upstream, *judge.Obstacle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if entry.URL == "" && p.commandFor(entry) == nil {
		// The command may have been written a moment ago, together with the policy.
		p.mu.Unlock()
		p.reload()
		p.mu.Lock()
	}
	command := p.commandFor(entry)
	if exposesMachineIdentity(rules, command) {
		return nil, obstaclef(api.ReasonUndecidable, "The MCP server %s is not run, because it has the network and could get "+
			"the cloud identity with which this gateway calls models. In mcp_commands, give it a sandbox without defaults, "+
			"or write allow_machine_identity: true if you trust it.", entry.ServerID)
	}
	if command == nil || command.ProcessPer == mcpclient.PerTenant {
		o = owner{tenant: o.tenant}
	}
	key := upstreamKey{entry.ServerID, o}
	existing := p.open[key]
	if existing != nil && (existing.entry == entry || reflect.DeepEqual(existing.entry, entry)) {
		existing.touch()
		return existing, nil
	}

	credentials := p.credentialsOf(entry, o.tenant) // read first, so that sweep sees a change between the two
	config, obstacle := p.clientConfig(entry, o.tenant)
	switch {
	case obstacle != nil:
		return nil, obstacle
	case existing != nil:
		p.retire(key)
	case command != nil && !p.makeRoom(key, command):
		return nil, obstaclef(api.ReasonUndecidable,
			"The MCP server %s has as many processes in use as its max_processes allows.", entry.ServerID)
	case len(p.open)-p.perUser >= maxUpstreams:
		return nil, obstaclef(api.ReasonUndecidable, "Remit is connected to %d MCP servers already.", maxUpstreams)
	}
	config.Home = p.homeOf(key)
	created := &upstream{Server: mcpclient.New(config), entry: entry, command: command, secret: config.Secret}
	created.credentials = credentials
	created.touch()
	p.open[key] = created
	return created, nil
}

// exposesMachineIdentity reports whether a stdio server could get the cloud identity that the policy uses, although its
// settings do not allow that. Any program with the network can ask the machine's metadata service for that identity, and
// a sandbox cannot block a single address. The command is nil for any other kind of server.
func exposesMachineIdentity(rules *policy.Policy, command *mcpclient.Command) bool {
	return command != nil && command.HasNetworkInSandbox() && !command.AllowMachineIdentity && rules.UsesMachineIdentity()
}

// reload takes up the commands that the settings have now, and reports whether they have changed. It retires the
// processes whose command has changed or is gone.
func (p *upstreamPool) reload() bool {
	if p.load == nil {
		return false
	}
	p.reloading.Lock()
	defer p.reloading.Unlock()
	commands := p.load()

	p.mu.Lock()
	defer p.mu.Unlock()
	if reflect.DeepEqual(commands, p.commands) {
		return false
	}
	p.commands = commands
	for key, u := range p.open {
		if !reflect.DeepEqual(u.command, p.commandFor(u.entry)) {
			p.retire(key)
		}
	}
	return true
}

// homeOf returns the folder that is kept as the home of an owner's process. The names that one key asserts share a
// folder, so that an agent cannot create folders without end.
func (p *upstreamPool) homeOf(key upstreamKey) string {
	if p.homes == "" {
		return ""
	}
	who := "shared"
	if key.assertedBy != "" {
		who = key.assertedBy
	} else if key.user != "" {
		who = fmt.Sprintf("user-%x", sha256.Sum256([]byte(key.user)))
	}
	// The prefixes and the escaping keep a name such as ".." from leading elsewhere.
	return filepath.Join(p.homes, "server-"+url.PathEscape(key.serverID), "tenant-"+key.tenant, who)
}

// commandFor returns the command that starts a stdio server. It returns nil if the server has a url in the policy, or
// is not in the settings. The caller holds p.mu.
func (p *upstreamPool) commandFor(entry *policy.MCPServer) *mcpclient.Command {
	i := slices.IndexFunc(p.commands, func(c mcpclient.Command) bool { return c.ServerID == entry.ServerID })
	if entry.URL != "" || i < 0 {
		return nil
	}
	return &p.commands[i]
}

// clientConfig says how a tenant reaches a server and authenticates to it, or why it cannot. The caller holds p.mu.
func (p *upstreamPool) clientConfig(entry *policy.MCPServer, tenant string) (mcpclient.Config, *judge.Obstacle) {
	secret, obstacle := readCredential(p.getenv, entry.SecretVariableFor(tenant))
	if obstacle != nil {
		return mcpclient.Config{}, obstacle
	}
	config := mcpclient.Config{URL: entry.URL, Command: p.commandFor(entry), Secret: secret, Protected: p.protected, OnChange: p.onChange}
	config.Secrets, obstacle = p.secretsOf(entry, config.Command, tenant)
	if obstacle != nil {
		return mcpclient.Config{}, obstacle
	}
	config.Header = config.Secrets.Header(entry.Headers)
	for _, capability := range entry.MayAsk {
		config.MayAsk = append(config.MayAsk, string(capability))
	}
	switch {
	case config.Command != nil: // a stdio server gets the secret in its environment
	case entry.URL == "":
		return mcpclient.Config{}, obstaclef(api.ReasonUndecidable,
			"The MCP server %s has no url in the policy, and is not in the setting mcp_commands.", entry.ServerID)
	case entry.Auth == policy.AuthBearer:
		config.Header.Set("Authorization", "Bearer "+secret)
	case entry.Auth == policy.AuthOAuth:
		clientID, clientSecret, found := strings.Cut(secret, ":")
		if !found || entry.TokenURL == "" {
			return mcpclient.Config{}, obstaclef(api.ReasonUndecidable,
				"The MCP server %s needs a token_url, and client_id:client_secret as its credential.", entry.ServerID)
		}
		tokens, err := outbound.Resolve(entry.TokenAddressFor(tenant), p.getenv)
		if err != nil {
			return mcpclient.Config{}, obstaclef(api.ReasonUndecidable, "%v.", err)
		}
		config.Secret = clientSecret
		config.TokenTarget = tokens
		config.OAuth = &clientcredentials.Config{
			ClientID: clientID, ClientSecret: clientSecret, TokenURL: tokens.URL, Scopes: entry.OAuthScopes,
		}
	}
	return config, nil
}

// secretsOf reads the credentials that a server's entry lists. Its command, which may be nil, gets no others.
func (p *upstreamPool) secretsOf(entry *policy.MCPServer, command *mcpclient.Command, tenant string) (mcpclient.Secrets, *judge.Obstacle) {
	secrets := mcpclient.Secrets{}
	for _, name := range entry.Credentials {
		value, obstacle := readCredential(p.getenv, entry.VariableOf(name, tenant))
		if obstacle != nil {
			return nil, obstacle
		}
		secrets[name] = value
	}
	if command == nil {
		return secrets, nil
	}
	for _, name := range command.Credentials() {
		if secrets[name] == "" {
			return nil, obstaclef(api.ReasonUndecidable,
				"The command of the MCP server %s needs %s among that server's credentials in the policy.", entry.ServerID, name)
		}
	}
	return secrets, nil
}

// makeRoom reports whether a tenant may start one more process of a stdio server. At the server's limit, it retires the
// process that has been idle longest, if that can be closed. The users that one key asserts have a count of their own,
// so that this key cannot crowd out anyone else. The caller holds p.mu.
func (p *upstreamPool) makeRoom(wanted upstreamKey, command *mcpclient.Command) bool {
	var peers []upstreamKey
	for key := range p.open {
		if key.serverID == wanted.serverID && key.tenant == wanted.tenant && key.assertedBy == wanted.assertedBy {
			peers = append(peers, key)
		}
	}
	if len(peers) < cmp.Or(command.MaxProcesses, mcpclient.DefaultMaxProcesses) {
		return true
	}
	idlest := slices.MaxFunc(peers, func(a, b upstreamKey) int { return cmp.Compare(p.open[a].idleTime(), p.open[b].idleTime()) })
	if !p.open[idlest].canClose() {
		return false
	}
	p.retire(idlest)
	return true
}

// retire takes an upstream out of use. The caller holds p.mu.
func (p *upstreamPool) retire(key upstreamKey) {
	if key.connectionID != "" {
		p.perUser--
	}
	p.retired = append(p.retired, p.open[key])
	delete(p.open, key)
}

// sweep retires the upstreams that are idle or disconnected, whose credentials have changed, or whose server may no
// longer run. It closes the retired ones that no call is using, which stops their processes. It returns the open upstreams
// that are failing.
func (p *upstreamPool) sweep(registry catalog.Snapshot) (failing []*upstream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, u := range p.open {
		isDisconnected := u.tokens != nil && !u.tokens.IsOpen()
		isWithdrawn := !registry.Policy.HasMCPServer(key.serverID) || isServerFrozen(registry.Freezes, key) ||
			exposesMachineIdentity(registry.Policy, u.command)
		if isDisconnected || isWithdrawn || u.idleTime() > upstreamIdleTimeout || p.hasOldCredentials(u) {
			p.retire(key)
		} else if u.failing.Load() && u.tokens == nil { // Probing for every person would multiply a failing server's load.
			failing = append(failing, u)
		}
	}
	p.retired = slices.DeleteFunc(p.retired, func(u *upstream) bool {
		if !u.canClose() {
			return false
		}
		go u.Close()
		return true
	})
	return failing
}

// isServerFrozen reports whether a freeze covers an upstream's entire server, for all tenants or for its own.
// An upstream with no tenant serves an operator's review, which must work during a freeze.
func isServerFrozen(freezes []*catalog.Freeze, key upstreamKey) bool {
	forAll := api.FreezeTarget{MCPServer: key.serverID}
	forTenant := api.FreezeTarget{MCPServer: key.serverID, Tenant: key.tenant}
	return key.tenant != "" && slices.ContainsFunc(freezes, func(freeze *catalog.Freeze) bool {
		return freeze.FreezeTarget == forAll || freeze.FreezeTarget == forTenant
	})
}

// closeAll closes every upstream, whether or not it is in use, and returns when they have all closed.
func (p *upstreamPool) closeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	var closing sync.WaitGroup
	for _, u := range p.open {
		closing.Go(u.Close)
	}
	for _, u := range p.retired {
		closing.Go(u.Close)
	}
	closing.Wait()
}
