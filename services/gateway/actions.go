package gateway

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// These are the routes that do more than forward one command.

// readPolicy checks the key, as the service will too, so that not just any key can make the gateway take in a large body.
func (g *gateway) readPolicy(x *router.Exchange) ([]byte, error) {
	if _, err := runner.Look(x.Context(), g.Runner, func(registry *catalog.Catalog, now time.Time) (*catalog.Key, error) {
		return registry.Authorize(x.KeyID, catalog.Need{Scope: scope.AdminPolicy, Global: true}, now)
	}); err != nil {
		return nil, err
	}
	return x.ReadBody(policyfile.MaxBytes, policyMemory)
}

func (g *gateway) applyPolicy(x *router.Exchange) error {
	source, bodyErr := g.readPolicy(x)
	dryRun, flagErr := flag(x, "dry_run")
	ifVersion, versionErr := parseVersion("If-Match", strings.Trim(strings.TrimPrefix(x.Header.Get("If-Match"), "W/"), `"*`))
	if err := cmp.Or(bodyErr, flagErr, versionErr); err != nil {
		return err
	}
	applied, err := call(g, x, commands.ApplyPolicy, commands.PolicyChange{Source: source, DryRun: dryRun, IfVersion: ifVersion})
	if err != nil {
		return err
	}
	return writeVersioned(x, applied.RegistryVersion, applied)
}

func (g *gateway) getPolicy(x *router.Exchange) error {
	version, err := parseVersion("version", x.Query.Get("version"))
	if err != nil {
		return err
	}
	found, err := call(g, x, commands.GetPolicy, commands.PolicyVersion{Version: version})
	if err != nil {
		return err
	}
	return writeVersioned(x, found.RegistryVersion, found)
}

func writeVersioned(x *router.Exchange, version uint64, value any) error {
	x.Writer.Header().Set("ETag", fmt.Sprintf(`"%d"`, version))
	return x.RespondJSON(value)
}

func (g *gateway) query(x *router.Exchange) error {
	query, err := router.ReadJSON[api.Query](x)
	if err != nil {
		return err
	}
	result, err := call(g, x, commands.Query, query)
	if err != nil {
		return err
	}
	x.Respond(x.Route.Media, result)
	return nil
}

// slackInteraction passes the body on as it came, since that is what Slack has signed.
func (g *gateway) slackInteraction(x *router.Exchange) error {
	body, err := x.ReadBody(edge.MaxBodyBytes, signedMemory)
	if err != nil {
		return err
	}
	ack, err := call(g, x, commands.SlackInteraction, commands.SlackRequest{
		Timestamp: strings.ToValidUTF8(x.Header.Get("X-Slack-Request-Timestamp"), "?"),
		Signature: strings.ToValidUTF8(x.Header.Get("X-Slack-Signature"), "?"), Body: body,
	})
	if err != nil {
		return err
	} else if len(ack) == 0 {
		x.Respond(router.MediaText, nil)
		return nil
	}
	x.Respond(router.MediaJSON, ack)
	return nil
}

func (g *gateway) exportLog(x *router.Exchange) error {
	checkpoint, err := call(g, x, commands.Checkpoint, commands.None{})
	if err != nil {
		return err
	}
	key, err := call(g, x, commands.GetLogKey, commands.None{})
	if err != nil {
		return err
	}
	router.WriteHeader(x.Writer, http.StatusOK, x.Route.Media)
	err = g.Log.Read(x.Context(), journal.Everything, 1, checkpoint.Size, func(commit *events.Commit) error {
		_, err := x.Writer.Write(events.ExportLine(commit))
		return err
	})
	if err == nil {
		_, _ = x.Writer.Write(events.ExportEnd{Checkpoint: checkpoint.Note, VerifierKey: key.VerifierKey}.Line())
		return nil
	}
	if x.Context().Err() == nil {
		slog.Error("an export of the log was cut short", "cause", err)
	}
	// The status has been sent, so only a broken response can say that the export is not whole.
	_ = http.NewResponseController(x.Writer).Flush()
	panic(http.ErrAbortHandler)
}

// forward is the action of a route that is one command, and whose answer is that command's reply.
func forward[Input, Reply any](g *gateway, command bus.Command[commands.By[Input], Reply], read func(*router.Exchange) (Input, error)) router.Handler {
	var reply Reply
	return router.Handler{Reply: reply, Serve: func(x *router.Exchange) error {
		input, err := read(x)
		if err != nil {
			return err
		}
		body, err := edge.SendRaw(x.Context(), g.client, x.KeyID, command, input)
		if err != nil {
			return err
		}
		x.Respond(router.MediaJSON, body)
		return nil
	}}
}

func (g *gateway) getDecision(x *router.Exchange) error {
	patience, err := edge.ParseWait("wait", x.Query.Get("wait"), 0)
	name := commands.IntentName{IntentID: x.PathValue("intent_id"), TaskID: x.Query.Get("task_id")}
	if err := cmp.Or(err, ident.Check("intent_id", name.IntentID), ident.Check("task_id", name.TaskID)); err != nil {
		return err
	}
	decision, err := g.client.Await(x.Context(), events.IntentKey{KeyID: x.KeyID, IntentID: name.IntentID, TaskID: name.TaskID}, patience,
		func() (api.Decision, error) { return call(g, x, commands.GetDecision, name) })
	if err != nil {
		return err
	}
	return g.writeDecision(x, decision)
}

func call[Input, Reply any](g *gateway, x *router.Exchange, command bus.Command[commands.By[Input], Reply], input Input) (Reply, error) {
	return edge.Send(x.Context(), g.client, x.KeyID, command, input)
}
