package approval

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/remit-gateway/remit/internal/transport/bus"
)

// listenToSocket takes interactions over Socket Mode, and connects again whenever Slack hangs up.
// A token that Slack refuses ends it, and nothing else.
func (d *desk) listenToSocket(ctx context.Context) error {
	if d.Slack.AppToken == "" {
		return nil
	}
	socket, ended := socketmode.New(d.slack.Client), make(chan error, 1)
	go func() { ended <- socket.RunContext(ctx) }()
	slots := make(chan struct{}, bus.MaxInFlight)
	for failing := false; ; {
		select {
		case err := <-ended:
			if ctx.Err() == nil {
				slog.Error("clicks in Slack do not reach Remit; check REMIT_SLACK_APP_TOKEN", "cause", d.slack.explain(err, ""))
			}
			return nil
		case event := <-socket.Events:
			if failure, ok := event.Data.(*slack.ConnectionErrorEvent); ok && !failing && ctx.Err() == nil {
				slog.Warn("cannot connect to Slack's Socket Mode, and keeps trying", "cause", d.slack.explain(failure.ErrorObj, ""))
				failing = true
			} else if event.Type == socketmode.EventTypeHello {
				slog.Info("connected to Slack's Socket Mode")
				failing = false
			} else if event.Type == socketmode.EventTypeInteractive {
				slots <- struct{}{}
				go func() {
					defer func() { <-slots }()
					d.acknowledge(ctx, socket, event.Request)
				}()
			}
		}
	}
}

func (d *desk) acknowledge(ctx context.Context, socket *socketmode.Client, request *socketmode.Request) {
	var payload any
	if ack, _ := d.interact(ctx, request.Payload); ack != nil { // one that is malformed is acknowledged too, or Slack sends it again
		payload = json.RawMessage(ack)
	}
	if err := socket.AckCtx(ctx, request.EnvelopeID, payload); err != nil && ctx.Err() == nil {
		slog.Warn("an interaction in Slack could not be acknowledged", "cause", err)
	}
}
