package mcpproxy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// newTestPool returns a pool in which every credential has the same value. None of its upstreams ever connects.
func newTestPool(t *testing.T, credential string) *upstreamPool {
	pool := &upstreamPool{
		commands: []mcpclient.Command{{ServerID: "per-user"}, {ServerID: "per-tenant", ProcessPer: mcpclient.PerTenant}},
		getenv:   func(string) string { return credential },
		open:     map[upstreamKey]*upstream{},
	}
	t.Cleanup(pool.closeAll)
	return pool
}

func TestWhoSharesAnUpstream(t *testing.T) {
	remote := &policy.MCPServer{ServerID: "remote", URL: "https://files.example/mcp"}
	perUser, perTenant := &policy.MCPServer{ServerID: "per-user"}, &policy.MCPServer{ServerID: "per-tenant"}
	ann, bob := owner{tenant: "acme", user: "ann"}, owner{tenant: "acme", user: "bob"}
	otherTenant := owner{tenant: "other", user: "ann"}
	for _, test := range []struct {
		entry      *policy.MCPServer
		withAnn    owner
		wantShared bool
	}{
		{remote, bob, true},
		{remote, otherTenant, false},
		{perTenant, bob, true},
		{perTenant, otherTenant, false},
		{perUser, ann, true},
		{perUser, bob, false},
		{perUser, owner{tenant: "acme", user: "ann", assertedBy: "key"}, false},
	} {
		pool := newTestPool(t, "")
		first, _ := pool.get(new(policy.Policy), test.entry, ann)
		second, _ := pool.get(new(policy.Policy), test.entry, test.withAnn)
		if first == nil || second == nil || (first == second) != test.wantShared {
			t.Errorf("%s with %+v: got %p and %p", test.entry.ServerID, test.withAnn, first, second)
		}
	}
}

func TestAnUpstreamIsReplacedOnlyIfItsEntryChanges(t *testing.T) {
	pool := newTestPool(t, "")
	get := func(address string) *upstream {
		u, _ := pool.get(new(policy.Policy), &policy.MCPServer{ServerID: "remote", URL: address}, owner{tenant: "acme"})
		return u
	}
	first, same, moved := get("https://a.example"), get("https://a.example"), get("https://b.example")
	if same != first || moved == first || !slices.Equal(pool.retired, []*upstream{first}) {
		t.Errorf("got %p, %p and %p, and %v are retired", first, same, moved, pool.retired)
	}
}

func TestWhichStdioServersRunBesideACloudIdentity(t *testing.T) {
	entry := &policy.MCPServer{ServerID: "files"}
	withCloud := func(cloud policy.Cloud) *policy.Policy {
		return &policy.Policy{Models: map[string]*policy.Model{"m": {Cloud: cloud}}, MCPServers: map[string]*policy.MCPServer{"files": entry}}
	}
	for _, test := range []struct {
		name     string
		command  mcpclient.Command
		wantRuns bool
	}{
		{"the default sandbox", mcpclient.Command{}, false},
		{"a sandbox with defaults", mcpclient.Command{Sandbox: &mcpclient.Sandbox{Rules: sandbox.Rules{Defaults: true}}}, false},
		{"a sandbox without the network", mcpclient.Command{Sandbox: &mcpclient.Sandbox{}}, true},
		{"no sandbox", mcpclient.Command{Sandbox: &mcpclient.Sandbox{None: true}}, true},
		{"allowed", mcpclient.Command{AllowMachineIdentity: true}, true},
	} {
		pool := newTestPool(t, "")
		test.command.ServerID = entry.ServerID
		pool.commands = []mcpclient.Command{test.command}
		if _, obstacle := pool.get(withCloud(""), entry, owner{tenant: "acme"}); obstacle != nil {
			t.Errorf("%s, without a cloud: %+v", test.name, obstacle)
		}
		_, obstacle := pool.get(withCloud(policy.Bedrock), entry, owner{tenant: "acme"})
		pool.sweep(catalog.Snapshot{Policy: withCloud(policy.Bedrock)})
		if (obstacle == nil) != test.wantRuns || (len(pool.open) == 1) != test.wantRuns {
			t.Errorf("%s: the obstacle is %+v, and %d are open", test.name, obstacle, len(pool.open))
		}
	}
}

func TestClientConfig(t *testing.T) {
	const address = "https://files.example/mcp"
	bearer := policy.MCPServer{URL: address, Auth: policy.AuthBearer, Credential: "c"}
	oauth := policy.MCPServer{URL: address, Auth: policy.AuthOAuth, Credential: "c", TokenURL: "https://files.example/token"}
	for _, test := range []struct {
		name       string
		entry      policy.MCPServer
		credential string
		// wantObstacle is a part of the obstacle's message, or "" for none.
		wantObstacle, wantSecret, wantHeader string
	}{
		{name: "bearer", entry: bearer, credential: "token", wantSecret: "token", wantHeader: "Bearer token"},
		{name: "a credential that is not set", entry: bearer, wantObstacle: "is not set"},
		{name: "OAuth", entry: oauth, credential: "id:secret", wantSecret: "secret"},
		{name: "OAuth without a client id", entry: oauth, credential: "secret", wantObstacle: "client_id:client_secret"},
		{name: "stdio", entry: policy.MCPServer{ServerID: "per-user", Credential: "c"}, credential: "token", wantSecret: "token"},
		{name: "neither a url nor a command", entry: policy.MCPServer{ServerID: "unknown"}, wantObstacle: "mcp_commands"},
	} {
		config, obstacle := newTestPool(t, test.credential).clientConfig(&test.entry, "acme")
		if (obstacle == nil) != (test.wantObstacle == "") || (obstacle != nil && !strings.Contains(obstacle.Message, test.wantObstacle)) {
			t.Errorf("%s: the obstacle is %+v", test.name, obstacle)
		}
		if config.Secret != test.wantSecret || config.Header.Get("Authorization") != test.wantHeader {
			t.Errorf("%s: got %+v", test.name, config)
		}
	}
}

func TestIsServerFrozen(t *testing.T) {
	for _, test := range []struct {
		target api.FreezeTarget
		tenant string
		want   bool
	}{
		{api.FreezeTarget{MCPServer: "files"}, "acme", true},
		{api.FreezeTarget{MCPServer: "files", Tenant: "acme"}, "acme", true},
		{api.FreezeTarget{MCPServer: "files", Tenant: "other"}, "acme", false},
		{api.FreezeTarget{MCPServer: "files", User: "ann"}, "acme", false},
		{api.FreezeTarget{MCPServer: "mail"}, "acme", false},
		{api.FreezeTarget{MCPServer: "files"}, "", false},
	} {
		freezes := []*catalog.Freeze{{FreezeSet: &events.FreezeSet{FreezeTarget: test.target}}}
		if got := isServerFrozen(freezes, upstreamKey{"files", owner{tenant: test.tenant}}); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestAtTheLimitTheProcessThatWasIdleLongestIsRetired(t *testing.T) {
	keyOf := func(user string) upstreamKey { return upstreamKey{"files", owner{tenant: "acme", user: user}} }
	pool := upstreamPool{open: map[upstreamKey]*upstream{}}
	for user, idle := range map[string]time.Duration{"busy": time.Hour, "oldest": 2 * time.Minute, "recent": time.Minute} {
		pool.open[keyOf(user)] = new(upstream)
		pool.open[keyOf(user)].lastUsed.Store(time.Now().Add(-idle).UnixMilli())
	}
	release := pool.open[keyOf("busy")].acquire()
	defer release()
	oldest := pool.open[keyOf("oldest")]

	madeRoom := pool.makeRoom(keyOf("new"), &mcpclient.Command{MaxProcesses: 3})
	if !madeRoom || len(pool.open) != 2 || !slices.Equal(pool.retired, []*upstream{oldest}) {
		t.Errorf("%v are open", pool.open)
	}
}
