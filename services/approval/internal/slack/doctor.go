package slack

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/probe"
)

// maxAnswerBytes limits how much of Slack's answer a check reads.
const maxAnswerBytes = 1 << 20

const addScopes = "Add %s to the bot's scopes under OAuth & Permissions, and reinstall the app."

// answer has the parts of the Web API's answers that the checks read.
type answer struct {
	OK      bool   `json:"ok"`
	Error   string `json:"error"`
	Channel struct {
		IsMember   bool `json:"is_member"`
		IsPrivate  bool `json:"is_private"`
		IsArchived bool `json:"is_archived"`
		IsIM       bool `json:"is_im"`
	} `json:"channel"`
	User struct {
		Deleted bool `json:"deleted"`
		IsBot   bool `json:"is_bot"`
	} `json:"user"`
	// scopes are the token's, from a header of the response. They are nil if the header is missing.
	scopes []string
}

// Diagnose checks for `remit doctor` the tokens, and the channels and people that a policy names. It posts nothing.
func Diagnose(ctx context.Context, settings Settings, rules *policy.Policy) []api.SetupFinding {
	settings = settings.current()
	var channels []string
	for _, approvalPolicy := range rules.Approvals {
		if approvalPolicy.SlackChannel != "" {
			channels = append(channels, approvalPolicy.SlackChannel)
		}
	}
	slices.Sort(channels)
	channels = slices.Compact(channels)
	switch {
	case settings.BotToken == "" && channels == nil:
		return nil
	case settings.BotToken == "":
		return []api.SetupFinding{probe.Unset("REMIT_SLACK_BOT_TOKEN", string(events.Approval)).Of(probe.Slack, "bot token")}
	}

	findings := probe.Run(ctx, []probe.Check{
		{Group: probe.Slack, Name: "bot token", Run: settings.checkBotToken},
		{Group: probe.Slack, Name: "clicks", Run: settings.checkClicks},
	})
	if findings[0].Status == api.SetupFailure {
		return findings // every other check would fail for the same cause
	}
	var checks []probe.Check
	for _, id := range channels {
		run := func(ctx context.Context) probe.Result { return settings.checkChannel(ctx, id) }
		checks = append(checks, probe.Check{Group: probe.Slack, Name: "channel " + id, Run: run})
	}
	for _, approver := range rules.Document.Approvers {
		if approver.SlackUserID != "" {
			run := func(ctx context.Context) probe.Result { return settings.checkMember(ctx, approver.SlackUserID) }
			checks = append(checks, probe.Check{Group: probe.Slack, Name: "approver " + approver.User, Run: run})
		}
	}
	return append(findings, probe.Run(ctx, checks)...)
}

// ask calls a method of the Web API, and has interpret judge the answer unless Slack is busy or failing. It does not use
// Slack's client, which hides the headers that have the token's scopes and Slack's time.
func (s Settings) ask(ctx context.Context, token, method string, form url.Values, interpret func(*answer) probe.Result) probe.Result {
	address := strings.TrimRight(s.APIURL, "/") + "/" + method
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return probe.Failure("The setting slack_api_url cannot be used.").WithFix("Correct it, or leave it out.")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return probe.Send(request, func(response *http.Response) probe.Result {
		var got answer
		err := json.UnmarshalRead(io.LimitReader(response.Body, maxAnswerBytes), &got)
		isUnclear := !got.OK && (!errorCodePattern.MatchString(got.Error) || slices.Contains(transientErrorCodes, got.Error))
		if err != nil || isUnclear {
			return probe.Warning("Slack gave no clear answer, with the status %d.", response.StatusCode).WithFix("Try again in a minute.")
		}
		if scopes := response.Header.Get("X-Oauth-Scopes"); scopes != "" {
			got.scopes = strings.Split(strings.ReplaceAll(scopes, " ", ""), ",")
		}
		return interpret(&got)
	})
}

func (s Settings) checkBotToken(ctx context.Context) probe.Result {
	return s.ask(ctx, s.BotToken, "auth.test", nil, func(got *answer) probe.Result {
		switch {
		case !got.OK:
			return probe.Failure("Slack refuses it: %s.", got.Error).
				WithFix("Set REMIT_SLACK_BOT_TOKEN to the token under OAuth & Permissions, which starts with xoxb-, and restart Remit.")
		case got.scopes != nil && !slices.Contains(got.scopes, "chat:write"):
			return probe.Failure("It lacks the scope chat:write, so no card can be posted.").WithFix(addScopes, "chat:write")
		default:
			return probe.OK("Slack accepts it.")
		}
	})
}

// checkClicks checks that there is a way for clicks to arrive. Asking for a Socket Mode address opens no connection.
func (s Settings) checkClicks(ctx context.Context) probe.Result {
	switch {
	case s.AppToken != "":
		return s.ask(ctx, s.AppToken, "apps.connections.open", nil, func(got *answer) probe.Result {
			if got.OK {
				return probe.OK("Slack accepts the app token for Socket Mode.")
			}
			return probe.Failure("Slack refuses the app token: %s.", got.Error).
				WithFix("Set REMIT_SLACK_APP_TOKEN to an app-level token with connections:write, which starts with xapp-, and restart Remit.")
		})
	case s.SigningSecret == "":
		return probe.Failure("They cannot reach Remit, so the buttons on a card do nothing.").
			WithFix("Set REMIT_SLACK_APP_TOKEN for Socket Mode, or REMIT_SLACK_SIGNING_SECRET for the webhook, and restart Remit.")
	case strings.HasPrefix(s.SigningSecret, "xox") || strings.HasPrefix(s.SigningSecret, "xapp-"):
		return probe.Failure("The signing secret is set to a token.").
			WithFix("Set REMIT_SLACK_SIGNING_SECRET to the Signing Secret under Basic Information, and restart Remit.")
	default:
		return probe.OK("The signing secret is set. Only a click can show that it is the right one.")
	}
}

func (s Settings) checkChannel(ctx context.Context, id string) probe.Result {
	const invite = "Type /invite @remit in the channel."
	return s.ask(ctx, s.BotToken, "conversations.info", url.Values{"channel": {id}}, func(got *answer) probe.Result {
		postsAnywhere := !got.Channel.IsPrivate && slices.Contains(got.scopes, "chat:write.public")
		switch {
		case got.Error == "missing_scope":
			return probe.Skipped("The bot may not look channels up.").WithFix(addScopes, "channels:read and groups:read")
		case !got.OK:
			return probe.Failure("The bot cannot see it: %s.", got.Error).WithFix("Check that slack_channel is the channel's ID. " + invite)
		case got.Channel.IsArchived:
			return probe.Failure("It is archived.").WithFix("Unarchive it, or name another slack_channel in the policy.")
		case !got.Channel.IsMember && !got.Channel.IsIM && !postsAnywhere:
			return probe.Failure("The bot is not in it.").WithFix(invite)
		default:
			return probe.OK("The bot can post in it.")
		}
	})
}

func (s Settings) checkMember(ctx context.Context, id string) probe.Result {
	const fix = "Set slack_user_id to the member ID in the person's profile, or remove the approver."
	return s.ask(ctx, s.BotToken, "users.info", url.Values{"user": {id}}, func(got *answer) probe.Result {
		switch {
		case got.Error == "missing_scope":
			return probe.Skipped("The bot may not look people up.").WithFix(addScopes, "users:read")
		case !got.OK:
			return probe.Failure("Slack does not know %s: %s.", id, got.Error).WithFix(fix)
		case got.User.Deleted || got.User.IsBot:
			return probe.Failure("%s is deactivated, or is a bot.", id).WithFix(fix)
		default:
			return probe.OK("%s is a member of the workspace.", id)
		}
	})
}
