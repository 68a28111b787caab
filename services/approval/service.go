package approval

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// Settings is what operators can tune.
type Settings struct {
	// RetryWindow is how long an agent can ask again for an edit that was approved.
	RetryWindow time.Duration
	// NotesLifetime is how long summaries and comments are kept, unless the tool has a retention policy.
	NotesLifetime time.Duration
	// DeliveryPatience is how long a card is tried.
	DeliveryPatience time.Duration
	Slack            SlackSettings
}

// Config is what the service needs.
type Config struct {
	service.Platform
	Settings
	Digester *keyring.Digester
}

type desk struct {
	Config
	*runner.Runner[*state]
	slack *slackAPI
}

// New returns the service.
func New(config Config) service.Service {
	return &desk{config, service.NewRunner(config.Platform, events.Approval, newState), newSlackAPI(config.Slack)}
}

func (d *desk) Run(ctx context.Context, started func()) error {
	return service.Parts{Runner: d.Runner, Workers: []func(context.Context) error{d.showCards, d.listenToSocket}, Routes: []bus.Route{
		commands.ListApprovals.Handle(d.list), commands.GetApproval.Handle(d.get), commands.GetApprovalArguments.Handle(d.getArguments),
		commands.DecideApproval.Handle(d.decide), commands.Answer.Handle(d.answer), commands.SlackInteraction.Handle(d.takeWebhook),
		commands.FindAffectedVotes.Handle(d.findAffectedVotes),
	}}.Run(ctx, d.Platform, started)
}

func (d *desk) list(ctx context.Context, by commands.By[commands.ApprovalFilter]) (list api.List[api.Approval], err error) {
	page, err := runner.Look(ctx, d.Runner, func(s *state, now time.Time) (api.List[*snapshot], error) { return s.list(by.KeyID, by.Input, now) })
	list = api.List[api.Approval]{Items: make([]api.Approval, len(page.Items)), NextCursor: page.NextCursor}
	for i := 0; i < len(page.Items) && err == nil; i++ {
		list.Items[i], err = d.show(ctx, page.Items[i])
	}
	return list, err
}

func (d *desk) get(ctx context.Context, by commands.By[string]) (api.Approval, error) {
	found, err := runner.Look(ctx, d.Runner, func(s *state, now time.Time) (*snapshot, error) { return s.get(by.KeyID, by.Input, now) })
	if err != nil {
		return api.Approval{}, err
	}
	return d.show(ctx, found)
}

func (d *desk) findAffectedVotes(ctx context.Context, by commands.By[catalog.Revocation]) (api.Affected[api.CastVote], error) {
	return runner.Look(ctx, d.Runner, func(s *state, now time.Time) (api.Affected[api.CastVote], error) {
		return s.affectedVotes(by.KeyID, by.Input, now)
	})
}

// show adds to an approval's description whatever the payload store still has of it.
func (d *desk) show(ctx context.Context, c *snapshot) (shown api.Approval, err error) {
	shown = c.describe()
	shown.ArgumentsSHA256 = d.sha256(&c.approval)
	read := func(ref string, kind payloads.Kind) (content []byte) {
		if err == nil && !c.erased {
			content, err = d.Payloads.Find(ctx, ref, kind, c.CallID)
		}
		return content
	}
	var raw []byte
	if c.showsArguments() && !c.erased {
		claim := d.Memory.Claim(fair.Tenant(c.Tenant))
		defer claim.Release()
		if raw, err = d.LoadArguments(ctx, claim, c.current().ArgumentsRef, c.CallID); errors.Is(err, payloads.ErrGone) {
			err = nil
		} else if err != nil {
			return shown, err
		}
	}
	if parsed, malformed := arguments.Parse(raw); raw != nil && malformed == nil {
		var cut bool
		shown.Summary, cut = preview.Summary(c.tool.Tool, parsed.Values)
		redacted := preview.Redact(c.tool.Tool, raw, func(hash [32]byte) string { return d.Digester.Digest(c.Tenant, hash) })
		shown.RedactedArguments, shown.Shortened = shorten(redacted, c.tool.VisibleArguments)
		shown.Shortened = shown.Shortened || cut
	} else if c.hasArguments() {
		shown.Summary = string(read(c.current().SummaryRef, payloads.Summary))
	}
	for i, v := range c.votes {
		shown.Votes[i].Comment = string(read(v.TextRef, payloads.Comment))
	}
	for i, q := range c.questions {
		shown.Questions[i].Text = string(read(q.asked.TextRef, payloads.Comment))
		shown.Questions[i].Answer = string(read(cmp.Or(q.answer, new(events.ApprovalAnswered)).TextRef, payloads.Comment))
	}
	return shown, err
}

// sha256 is the hash of the arguments as they stand.
func (d *desk) sha256(a *approval) string {
	hash, _ := d.Digester.Hash(a.Tenant, a.current().ArgumentsDigest) // the digest is Remit's own
	return hex.EncodeToString(hash)
}
