package slack

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/remit-gateway/remit/internal/transport/bus"
)

// Listen receives interactions over Socket Mode if there is an app token, and reconnects whenever Slack closes the
// connection or the token changes. If Slack refuses the token, Listen logs that and waits for another, so that the rest
// of the service keeps running.
func (c *Channel) Listen(ctx context.Context) error {
	if c.settings.AppToken == "" {
		return nil
	}
	for ctx.Err() == nil {
		token := c.settings.current().AppToken
		connection, disconnect := context.WithCancel(ctx)
		var listening sync.WaitGroup
		listening.Go(func() { c.receive(connection) })
		c.awaitOtherAppToken(ctx, token)
		disconnect()
		listening.Wait()
	}
	return nil
}

// awaitOtherAppToken returns when the app token is no longer the given one, or the context ends.
func (c *Channel) awaitOtherAppToken(ctx context.Context, token string) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for c.settings.current().AppToken == token {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// receive handles the interactions of Socket Mode until the context ends, or Slack refuses the current token.
func (c *Channel) receive(ctx context.Context) {
	socket := socketmode.New(c.client())
	stopped := make(chan error, 1)
	go func() { stopped <- socket.RunContext(ctx) }()

	inFlight := make(chan struct{}, bus.MaxInFlight) // a semaphore, with the same limit as for webhooks
	outageLogged := false
	for {
		select {
		case err := <-stopped:
			if ctx.Err() == nil {
				slog.Error("clicks in Slack do not reach Remit; check REMIT_SLACK_APP_TOKEN", "cause", sanitizeError(err))
			}
			return
		case event := <-socket.Events:
			failure, isFailure := event.Data.(*slack.ConnectionErrorEvent)
			switch {
			case isFailure && !outageLogged && ctx.Err() == nil:
				slog.Warn("cannot connect to Slack's Socket Mode; retrying", "cause", sanitizeError(failure.ErrorObj))
				outageLogged = true
			case event.Type == socketmode.EventTypeHello:
				slog.Info("connected to Slack's Socket Mode")
				outageLogged = false
			case event.Type == socketmode.EventTypeInteractive:
				inFlight <- struct{}{}
				go func() {
					defer func() { <-inFlight }()
					c.handleEnvelope(ctx, socket, event.Request)
				}()
			}
		}
	}
}

// handleEnvelope handles and acknowledges one interaction. It needs no signature, because it came over a connection
// that Remit opened. A malformed one is acknowledged too, or Slack would send it again.
func (c *Channel) handleEnvelope(ctx context.Context, socket *socketmode.Client, request *socketmode.Request) {
	var payload any
	if ack, _ := c.handleInteraction(ctx, request.Payload); ack != nil {
		payload = json.RawMessage(ack)
	}
	if err := socket.AckCtx(ctx, request.EnvelopeID, payload); err != nil && ctx.Err() == nil {
		slog.Warn("an interaction in Slack could not be acknowledged", "cause", err)
	}
}
