package httpapi

import (
	"log/slog"
	"net/http"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) logRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/log",
			Name:    "exportLog",
			Summary: "Export the log, ending with a signed checkpoint. Needs admin:audit and a key with no tenant.",
			Handler: router.Handler{Media: mediaJSONLines, Serve: a.exportLog},
		},
		{
			Pattern: "GET /v1/log/checkpoint",
			Name:    "getCheckpoint",
			Summary: "Get a signed checkpoint of the log, to store outside Remit. Needs admin:audit and a key with no tenant.",
			Handler: forward(a.Client, commands.Checkpoint, readNothing),
		},
		{
			Pattern: "GET /.well-known/remit-log-key",
			Name:    "getLogKey",
			Summary: "Get the public key that verifies the log's checkpoints.",
			Public:  true,
			Handler: forward(a.Client, commands.GetLogKey, readNothing),
		},
		{
			Pattern:        "GET /v1/runs/{run_id}/evidence",
			Name:           "getEvidence",
			Summary:        "Get a run's events, with proofs that can be checked offline. Needs admin:audit.",
			Query:          []string{"tenant"},
			ResponseMemory: router.MaxResponseMemory,
			Handler:        forward(a.Client, commands.GetEvidence, readRunPage),
		},
	}
}

// exportLog streams every commit up to a new checkpoint, and then that checkpoint. The audit service checks the key
// when it is asked for the checkpoint.
func (a *API) exportLog(x *router.Exchange) error {
	ctx := x.Context()
	checkpoint, err := edge.Send(ctx, a.Client, x.KeyID, commands.Checkpoint, commands.None{})
	if err != nil {
		return err
	}
	logKey, err := edge.Send(ctx, a.Client, x.KeyID, commands.GetLogKey, commands.None{})
	if err != nil {
		return err
	}

	router.WriteHeader(x.Writer, http.StatusOK, x.Route.Media)
	err = a.Log.Read(ctx, journal.Everything, 1, checkpoint.Size, func(commit *events.Commit) error {
		_, err := x.Writer.Write(events.ExportLine(commit))
		return err
	})
	if err != nil {
		if ctx.Err() == nil {
			slog.Error("an export of the log was cut short", "cause", err)
		}
		// The status has been sent, so only an aborted response can tell the caller that the export is incomplete.
		_ = http.NewResponseController(x.Writer).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = x.Writer.Write(events.ExportEnd{Checkpoint: checkpoint.Note, VerifierKey: logKey.VerifierKey}.Line())
	return nil
}
