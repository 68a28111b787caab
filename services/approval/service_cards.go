package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
)

// SlackSettings is how Slack is reached. Without a SigningSecret no webhook is taken, and without an AppToken there is no Socket Mode.
type SlackSettings struct {
	BotToken, SigningSecret, AppToken, APIURL string
}

type slackAPI struct {
	*slack.Client
	http *http.Client
	// calmAt holds, for each lane, the time before which Slack has asked to be left alone.
	calmAt sync.Map
}

func newSlackAPI(settings SlackSettings) *slackAPI {
	client := &http.Client{Timeout: 15 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &slackAPI{http: client, Client: slack.New(settings.BotToken,
		slack.OptionHTTPClient(client), slack.OptionAPIURL(strings.TrimRight(settings.APIURL, "/")+"/"), slack.OptionAppLevelToken(settings.AppToken))}
}

type cardJob = outbox.Job[struct{}]

func (d *desk) showCards(ctx context.Context) error {
	courier := &outbox.Dispatcher[struct{}]{
		Patience: d.DeliveryPatience, Deliver: d.showCard,
		Heads: func() (heads []cardJob) {
			_ = d.Peek(func(s *state, _ time.Time) error { heads = s.cards.Heads(); return nil })
			return heads
		},
		GiveUp: func(ctx context.Context, job cardJob, cause string) error {
			slog.Warn("gave up on a card in Slack; `remit approvals` still has it", "approval_id", job.ID, "cause", cause)
			return d.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
				if a := s.byID[job.ID]; a != nil && a.card.lane != "" {
					return []events.Data{&events.DeliveryFailed{Delivery: a.delivery(), Cause: cause}}, nil
				}
				return nil, nil
			})
		},
	}
	return courier.Run(ctx)
}

// showCard posts or updates a card, as its approval is now. Its errors go into the log.
func (d *desk) showCard(ctx context.Context, job cardJob) error {
	if d.Slack.BotToken == "" {
		return outbox.Final(errors.New("the approval policy has a slack_channel, and REMIT_SLACK_BOT_TOKEN is not set"))
	}
	if err := d.slack.awaitCalm(ctx, job.Lane); err != nil {
		return err
	}
	var c *snapshot
	if err := d.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) { // so that Slack is shown only what is durable
		if a := s.byID[job.ID]; a != nil && a.card.lane == job.Lane {
			c = s.snapshot(a, now)
		}
		return nil, nil
	}); err != nil || c == nil {
		return err
	}
	shown, err := d.show(ctx, c)
	if err != nil {
		return errors.New("the payload store could not be read")
	}
	notification, blocks := c.renderCard(&shown)
	options := []slack.MsgOption{
		slack.MsgOptionText(notification, false), slack.MsgOptionBlocks(blocks...), slack.MsgOptionDisableMarkdown(), slack.MsgOptionParse(false),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	}
	posted := &events.ApprovalShown{ApprovalRef: c.ApprovalRef, Channel: c.card.channelID, TS: c.card.ts, Revision: c.card.revision}
	if posted.TS == "" {
		posted.Channel, posted.TS, err = d.slack.PostMessageContext(ctx, c.card.channel, options...)
	} else {
		_, _, _, err = d.slack.UpdateMessageContext(ctx, posted.Channel, posted.TS, options...)
	}
	if err != nil {
		return d.slack.explain(err, job.Lane)
	} else if posted.TS == "" || len(posted.Channel+posted.TS) > fieldLength {
		return outbox.Final(errors.New("its answer does not say where the card is"))
	}
	posted.Channel = cmp.Or(posted.Channel, c.card.channel)
	// A stop must not lose where the card is, or the next start would post another.
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return d.Do(recording, func(*state, time.Time) ([]events.Data, error) { return []events.Data{posted}, nil })
}

func (s *slackAPI) awaitCalm(ctx context.Context, lane string) error {
	known, _ := s.calmAt.Load(lane)
	calmAt, _ := known.(time.Time)
	select {
	case <-time.After(time.Until(calmAt)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

var (
	passingErrors = []string{"internal_error", "fatal_error", "ratelimited", "rate_limited", "service_unavailable", "request_timeout"}
	errorCode     = regexp.MustCompile(`^[a-z_]{1,64}$`)
)

// explain words a failure with no more of Slack's answer than its code, and says whether trying again could help.
func (s *slackAPI) explain(err error, lane string) error {
	const longestCalm = 10 * time.Minute
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		s.calmAt.Store(lane, time.Now().Add(min(limited.RetryAfter, longestCalm)))
		return errors.New("it is rate limited by Slack")
	}
	if refused, ok := errors.AsType[slack.SlackErrorResponse](err); ok && errorCode.MatchString(refused.Err) {
		if err = errors.New("it was refused by Slack: " + refused.Err); slices.Contains(passingErrors, refused.Err) {
			return err
		}
		return outbox.Final(err)
	}
	if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		return fmt.Errorf("it got the status %d from Slack", status.Code)
	}
	return errors.New("there was no answer from Slack")
}
