package mcpproxy

import (
	"context"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// CheckServer checks for `remit doctor` that an MCP server starts or answers, and has the version and the definitions
// that the policy pins. It asks only for the server's lists. The tenant is "" unless each has its own credential.
func (p *Proxy) CheckServer(ctx context.Context, rules *policy.Policy, server *policy.MCPServer, tenant string) probe.Result {
	if server.IsPerUser() {
		return p.Connections.Check(ctx, server)
	}
	if server.URL == "" && !p.upstreams.hasCommand(server) {
		return probe.Failure("It has no url, and no command to start it.").
			WithFix("Add %s to the setting mcp_commands, or give it a url in the policy.", server.ServerID)
	}
	u, obstacle := p.upstreams.get(rules, server, owner{tenant: tenant})
	if obstacle != nil {
		return probe.Failure("%s", obstacle.Message).WithFix("Correct its entry under mcp_servers, its credential or its command.")
	}
	release := u.acquire()
	defer release()
	review, err := p.review(ctx, rules, u)
	if err == nil {
		return judgeReview(server, &review)
	}

	failure := probe.Failure("It does not answer as it should: %s", edge.Truncate(p.redactAll(err.Error(), u)))
	switch variable := server.SecretVariableFor(tenant); {
	case server.URL == "":
		return failure.WithFix("Check its entry in mcp_commands. A server that downloads itself may only need more time, so try again.")
	case variable != "":
		return failure.WithFix("Check its url, that it is running, and that it accepts the credential in %s.", variable)
	default:
		return failure.WithFix("Check its url, that it is running, and whether it needs auth and a credential.")
	}
}

// hasCommand reports whether the settings, as they are now, have the command of a stdio server.
func (p *upstreamPool) hasCommand(server *policy.MCPServer) bool {
	p.reload()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.commandFor(server) != nil
}

// redactAll removes whatever may be a secret from a server's error: its credential, all of its URL but the host, and the
// values of its environment.
func (p *Proxy) redactAll(text string, u *upstream) string {
	text = outbound.Redact(text, u.secret)
	if address := u.entry.URL; address != "" {
		text = strings.ReplaceAll(text, address, probe.Host(address))
	}
	if u.command != nil {
		for _, entry := range u.command.Env {
			name, value, hasValue := strings.Cut(entry, "=")
			if !hasValue {
				value = p.Getenv(name)
			}
			text = outbound.Redact(text, value)
		}
	}
	return text
}

func judgeReview(server *policy.MCPServer, review *api.MCPReview) probe.Result {
	var pinned, unreviewed int
	var changed []string
	for _, item := range slices.Concat(review.Items, review.Prompts) {
		switch item.Status {
		case api.PinPinned:
			pinned++
		case api.PinUnreviewed:
			unreviewed++
		case api.PinChanged:
			changed = append(changed, item.ToolID)
		}
	}
	found := probe.OK("It answers. Definitions that match their pins: %d. Not in the policy: %d.", pinned, unreviewed)
	switch {
	case !policy.IsUnsetOr(server.Version, review.Version):
		found = probe.Failure("It reports version %.100q and the policy has %q, so all its tools are blocked.", review.Version, server.Version)
	case changed != nil:
		found = probe.Failure("These have changed since they were pinned, and are blocked: %s.", probe.List(changed))
	case len(review.Missing) > 0:
		found = probe.Failure("It no longer offers %s.", probe.List(review.Missing))
	case len(review.Warnings) > 0:
		return probe.Warning("It answers, but %s.", strings.Join(review.Warnings, "; ")).
			WithFix("Run remit mcp review %s, and then set its last_reviewed in the policy.", server.ServerID)
	default:
		return found
	}
	return found.WithFix("Run remit mcp review %s, and update the policy with what you accept.", server.ServerID)
}
