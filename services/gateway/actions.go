package gateway

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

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
func (g *gateway) readPolicy(x *exchange) ([]byte, error) {
	if _, err := runner.Look(x.Context(), g.Runner, func(registry *catalog.Catalog, now time.Time) (*catalog.Key, error) {
		return registry.Authorize(x.keyID, catalog.Need{Scope: scope.AdminPolicy, Global: true}, now)
	}); err != nil {
		return nil, err
	}
	return x.body(policyfile.MaxBytes, policyMemory)
}

func (g *gateway) applyPolicy(x *exchange) error {
	source, bodyErr := g.readPolicy(x)
	dryRun, flagErr := x.flag("dry_run")
	ifVersion, versionErr := parseVersion("If-Match", strings.Trim(strings.TrimPrefix(x.Header.Get("If-Match"), "W/"), `"*`))
	if err := cmp.Or(bodyErr, flagErr, versionErr); err != nil {
		return err
	}
	applied, err := call(g, x, commands.ApplyPolicy, commands.PolicyChange{Source: source, DryRun: dryRun, IfVersion: ifVersion})
	if err != nil {
		return err
	}
	return x.writeVersioned(applied.RegistryVersion, applied)
}

func (g *gateway) getPolicy(x *exchange) error {
	version, err := parseVersion("version", x.query.Get("version"))
	if err != nil {
		return err
	}
	found, err := call(g, x, commands.GetPolicy, commands.PolicyVersion{Version: version})
	if err != nil {
		return err
	}
	return x.writeVersioned(found.RegistryVersion, found)
}

func (x *exchange) writeVersioned(version uint64, value any) error {
	x.w.Header().Set("ETag", fmt.Sprintf(`"%d"`, version))
	return x.writeJSON(value)
}

func (g *gateway) query(x *exchange) error {
	query, err := readBody[api.Query](x)
	if err != nil {
		return err
	}
	result, err := call(g, x, commands.Query, query)
	if err != nil {
		return err
	}
	return x.write(x.route.Media, result)
}

// slackInteraction passes the body on as it came, since that is what Slack has signed.
func (g *gateway) slackInteraction(x *exchange) error {
	body, err := x.body(MaxBodyBytes, signedMemory)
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
		return x.write(mediaText, nil)
	}
	return x.write(mediaJSON, ack)
}

func (g *gateway) exportLog(x *exchange) error {
	checkpoint, err := call(g, x, commands.Checkpoint, commands.None{})
	if err != nil {
		return err
	}
	key, err := call(g, x, commands.GetLogKey, commands.None{})
	if err != nil {
		return err
	}
	writeHeader(x.w, http.StatusOK, x.route.Media)
	err = g.Log.Read(x.Context(), journal.Everything, 1, checkpoint.Size, func(commit *events.Commit) error {
		_, err := x.w.Write(events.ExportLine(commit))
		return err
	})
	if err == nil {
		_, _ = x.w.Write(events.ExportEnd{Checkpoint: checkpoint.Note, VerifierKey: key.VerifierKey}.Line())
		return nil
	}
	if x.Context().Err() == nil {
		slog.Error("an export of the log was cut short", "cause", err)
	}
	// The status has been sent, so only a broken response can say that the export is not whole.
	_ = http.NewResponseController(x.w).Flush()
	panic(http.ErrAbortHandler)
}
