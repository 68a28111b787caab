package slack

import (
	"context"
	"net/http"
	"net/url"

	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

var errBadSignature = api.CodeUnauthorized.Problemf("this is not signed with REMIT_SLACK_SIGNING_SECRET, or is more than five minutes old")

// Routes returns the command by which the gateway forwards requests to /slack/interactions.
func (c *Channel) Routes() []bus.Route {
	return []bus.Route{commands.SlackInteraction.Handle(c.handleWebhook)}
}

// handleWebhook authenticates a request, handles the interaction in it, and returns the body of the acknowledgement.
func (c *Channel) handleWebhook(ctx context.Context, by commands.By[commands.SlackRequest]) ([]byte, error) {
	if !c.isSigned(&by.Input) {
		return nil, errBadSignature
	}
	form, err := url.ParseQuery(string(by.Input.Body))
	if err != nil {
		return nil, api.CodeMalformed.Problemf("the body is not a form")
	}
	if form.Has("ssl_check") {
		return nil, nil // Slack is only checking the certificate
	}
	return c.handleInteraction(ctx, []byte(form.Get("payload")))
}

// isSigned reports whether Slack signed the request within five minutes of now. It is always false without a signing
// secret. A replay within those minutes passes, and is caught later by its interaction id.
func (c *Channel) isSigned(request *commands.SlackRequest) bool {
	header := http.Header{"X-Slack-Signature": {request.Signature}, "X-Slack-Request-Timestamp": {request.Timestamp}}
	verifier, err := slack.NewSecretsVerifier(header, c.settings.current().SigningSecret)
	if err != nil {
		return false
	}
	_, err = verifier.Write(request.Body)
	return err == nil && verifier.Ensure() == nil
}
