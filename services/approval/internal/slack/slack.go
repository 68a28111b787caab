// Package slack is the approval channel for Slack. The approval service calls it to post and update cards through
// Slack's Web API, and it calls the service when someone clicks a button or submits a form. Those interactions arrive
// as signed webhooks, which the gateway forwards, or over Socket Mode.
//
//	slack.go         the settings, and calls to the Web API
//	card.go          a card as Block Kit
//	forms.go         the forms for an edit and a question
//	blocks.go        Block Kit text that Slack does not parse
//	interactions.go  clicks and submitted forms
//	webhook.go       receiving interactions as webhooks
//	socket.go        receiving interactions over Socket Mode
package slack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

// requestTimeout limits how long one request to Slack may take.
const requestTimeout = 15 * time.Second

// Binding connects Slack to the policy's slack_channel and slack_user_id.
var Binding = channel.Binding{
	Name:    "slack",
	Title:   "Slack",
	Address: func(p *policy.ApprovalPolicy) string { return p.SlackChannel },
	Account: func(person events.Person) string { return person.SlackUserID },
	User:    (*policy.Policy).SlackUser,
}

// Settings say how Slack is reached.
type Settings struct {
	// BotToken authorizes calls to the Web API. Without it, every card fails.
	BotToken string
	// SigningSecret authenticates webhooks. Without it, every webhook is refused.
	SigningSecret string
	// AppToken turns on Socket Mode.
	AppToken string
	// APIURL is the address of the Web API.
	APIURL string
	// Reload, unless it is nil, returns the settings with the secrets that their files have now.
	Reload func() Settings
}

// current returns the settings to use for one request.
func (s Settings) current() Settings {
	if s.Reload == nil {
		return s
	}
	return s.Reload()
}

// Channel implements [channel.Channel] for one Slack app.
type Channel struct {
	settings  Settings
	approvals channel.Approvals
	http      *http.Client
}

// New returns a channel that passes people's actions to approvals. It makes no request to Slack.
func New(settings Settings, approvals channel.Approvals) *Channel {
	httpClient := &http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Channel{settings: settings, approvals: approvals, http: httpClient}
}

// client returns a client of the Web API with the current tokens.
func (c *Channel) client() *slack.Client {
	settings := c.settings.current()
	return slack.New(settings.BotToken,
		slack.OptionHTTPClient(c.http),
		slack.OptionAPIURL(strings.TrimRight(settings.APIURL, "/")+"/"),
		slack.OptionAppLevelToken(settings.AppToken),
	)
}

var errNoBotToken = outbox.Permanent(errors.New("the approval policy has a slack_channel, and REMIT_SLACK_BOT_TOKEN is not set"))

// Post sends a card to a Slack channel. The location's MessageID is the message's timestamp, which is its id in Slack.
func (c *Channel) Post(ctx context.Context, address string, card *channel.Card) (channel.Location, error) {
	if c.settings.BotToken == "" {
		return channel.Location{}, errNoBotToken
	}
	channelID, timestamp, err := c.client().PostMessageContext(ctx, address, messageOptions(card)...)
	if err != nil {
		return channel.Location{}, sanitizeError(err)
	}
	return channel.Location{Conversation: channelID, MessageID: timestamp}, nil
}

// Update replaces the message that holds a card.
func (c *Channel) Update(ctx context.Context, at channel.Location, card *channel.Card) error {
	if c.settings.BotToken == "" {
		return errNoBotToken
	}
	if _, _, _, err := c.client().UpdateMessageContext(ctx, at.Conversation, at.MessageID, messageOptions(card)...); err != nil {
		return sanitizeError(err)
	}
	return nil
}

// messageOptions renders a card, and turns off all of Slack's parsing of the notification text and its link previews.
func messageOptions(card *channel.Card) []slack.MsgOption {
	return []slack.MsgOption{
		slack.MsgOptionText(notification(card), false),
		slack.MsgOptionBlocks(cardBlocks(card)...),
		slack.MsgOptionDisableMarkdown(),
		slack.MsgOptionParse(false),
		slack.MsgOptionDisableLinkUnfurl(),
		slack.MsgOptionDisableMediaUnfurl(),
	}
}

var (
	// errorCodePattern matches Slack's error codes, and no free text.
	errorCodePattern = regexp.MustCompile(`^[a-z_]{1,64}$`)
	// transientErrorCodes are the codes after which a retry may succeed.
	transientErrorCodes = []string{"internal_error", "fatal_error", "ratelimited", "rate_limited", "service_unavailable", "request_timeout"}
)

// sanitizeError returns an error that is safe to write to the log, because it repeats nothing of Slack's answer but
// the status or the error code. It marks the error as final if a retry cannot help.
func sanitizeError(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return &channel.RateLimitError{Message: "it is rate limited by Slack", RetryAfter: limited.RetryAfter}
	}
	if response, ok := errors.AsType[slack.SlackErrorResponse](err); ok && errorCodePattern.MatchString(response.Err) {
		refusal := errors.New("it was refused by Slack: " + response.Err)
		if slices.Contains(transientErrorCodes, response.Err) {
			return refusal
		}
		return outbox.Permanent(refusal)
	}
	if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		return fmt.Errorf("it got the status %d from Slack", status.Code)
	}
	return errors.New("there was no answer from Slack")
}
