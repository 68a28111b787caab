package issuer

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/secrets/signing"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// Settings is what operators can tune.
type Settings struct {
	// NotesLifetime is how long a transfer's text is kept.
	NotesLifetime time.Duration
	// DeliveryPatience is how long a card's cancellation is tried before the failure is recorded, and it is tried anew.
	DeliveryPatience time.Duration
	StripeAPIURL     string
	// StripePoll is how often Stripe is asked for what its webhooks may have missed, and ChainPoll how often the chain is read.
	StripePoll, ChainPoll time.Duration
	// RefusalsPerSecond is the rate at which one key's refused uses are recorded, once its burst is spent.
	RefusalsPerSecond int
}

// Config is what the issuer needs.
type Config struct {
	service.Platform
	Settings
	Digester    *keyring.Digester
	SigningKeys *payloads.Vault
}

type issuer struct {
	Config
	*runner.Runner[*state]
	signer *signing.Signer
	// remittances bounds the texts of transfers, which are stored before it is known whether the transfer is refused.
	refusals, remittances *fair.Allowance
}

// New returns the service.
func New(config Config) service.Service {
	return &issuer{
		Config: config, Runner: service.NewRunner(config.Platform, events.Issuer, newState), signer: &signing.Signer{Store: config.SigningKeys, Type: api.SpendTokenType},
		refusals: service.NewRefusalAllowance(config.RefusalsPerSecond), remittances: service.NewRefusalAllowance(config.RefusalsPerSecond),
	}
}

func (i *issuer) Run(ctx context.Context, started func()) error {
	direct, cards, bank, chain := directRail{i}, &cardRail{i}, bankRail{i}, &chainRail{issuer: i}
	return service.Parts{
		Runner: i.Runner, Workers: []func(context.Context) error{cards.cancelRetired, cards.watch, chain.watch},
		Routes: []bus.Route{
			commands.HandToken.Handle(i.handToken), commands.GetToken.Handle(i.getToken), commands.RevokeToken.Handle(i.revokeToken),
			commands.ListTokens.Handle(i.listTokens), commands.FindAffectedTokens.Handle(i.findAffectedTokens),
			commands.Redeem.Handle(serve(i, direct)), commands.Transfer.Handle(serve(i, bank)), commands.PayX402.Handle(serve(i, chain)),
			commands.GetCard.Handle(cards.getCard), commands.StripeEvent.Handle(cards.takeEvent),
			commands.ListTransfers.Handle(bank.list), commands.CancelTransfer.Handle(bank.cancel), commands.ExportTransfers.Handle(bank.export),
		},
	}.Run(ctx, i.Platform, started)
}

// rail is one way for money to move. It is asked in its own terms and answers in them, and leaves every judgement to state.use.
type rail[Order, Answer any] interface {
	// Read checks an order, does any I/O that it needs, and returns how the state makes an attempt of it.
	Read(ctx context.Context, by commands.By[Order]) (reading, error)
	// Answer is given the outcome once that is on disk. Only now may anything that lets money move be made or shown.
	Answer(ctx context.Context, order Order, result outcome) (Answer, error)
}

// reading runs under the runner's lock, and must not change the state.
type reading func(s *state, now time.Time) (*attempt, error)

// serve returns the handler of a rail's orders.
func serve[Order, Answer any](i *issuer, on rail[Order, Answer]) func(context.Context, commands.By[Order]) (Answer, error) {
	return func(ctx context.Context, by commands.By[Order]) (answer Answer, err error) {
		read, err := on.Read(ctx, by)
		if err != nil {
			return answer, err
		}
		result, err := runner.Change(ctx, i.Runner, func(s *state, now time.Time) ([]events.Data, outcome, error) {
			a, err := read(s, now)
			if err != nil {
				return nil, outcome{}, err
			}
			caused, result, err := s.use(a, now)
			key := s.Key(by.KeyID) // nil for a card network, which must get a decision
			if key != nil && caused != nil && result.Result == api.Refused && !i.refusals.Take(key.Tenant, key.KeyID, 1) {
				return nil, outcome{}, service.ErrTooManyRefusals
			}
			return caused, result, err
		})
		if err != nil {
			return answer, err
		}
		return on.Answer(ctx, by.Input, result)
	}
}

// handToken adds its token to an allow. Only a retry has to catch up, to learn of a revocation or a freeze since.
func (i *issuer) handToken(ctx context.Context, by commands.By[api.Decision]) (decision api.Decision, err error) {
	decision = by.Input
	if decision.Replayed {
		if err := i.CatchUp(ctx); err != nil {
			return decision, err
		}
	}
	var issued *events.TokenIssued
	var key *events.SigningKeyCreated
	if err := i.Until(ctx, func(s *state) bool { return s.tokens[decision.Nonce] != nil }); err != nil {
		return decision, err
	}
	// Do returns once the token's issue is durable, and with it any revocation or sharing that the answer rests on.
	err = i.Do(ctx, func(s *state, now time.Time) (shared []events.Data, err error) {
		t := s.tokens[decision.Nonce]
		if t == nil {
			return nil, runner.ErrUnavailable // the state has been rebuilt
		}
		issued, key = t.TokenIssued, s.signingKeys.Find(t.SigningKeyID)
		decision.Message, shared, err = s.hand(by.KeyID, t, now)
		return shared, err
	})
	if err == nil && decision.Message == "" {
		decision.Token, err = i.signer.Sign(ctx, key, claimsOf(issued))
	}
	return decision, err
}

func (i *issuer) getToken(ctx context.Context, by commands.By[string]) (api.Payment, error) {
	return runner.Look(ctx, i.Runner, func(s *state, now time.Time) (api.Payment, error) {
		t, err := s.visible(by.KeyID, by.Input, now)
		if err != nil {
			return api.Payment{}, err
		}
		return t.describe(), nil
	})
}

func (i *issuer) revokeToken(ctx context.Context, by commands.By[string]) (api.Payment, error) {
	if err := i.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.revoke(by.KeyID, by.Input, now) }); err != nil {
		return api.Payment{}, err
	}
	return i.getToken(ctx, by)
}

func (i *issuer) listTokens(ctx context.Context, by commands.By[commands.TaskPage]) (api.List[api.Payment], error) {
	return runner.Look(ctx, i.Runner, func(s *state, now time.Time) (api.List[api.Payment], error) {
		return s.listTokens(by.KeyID, by.Input, now)
	})
}

func (i *issuer) findAffectedTokens(ctx context.Context, by commands.By[catalog.Revocation]) (commands.AffectedTokens, error) {
	return runner.Look(ctx, i.Runner, func(s *state, now time.Time) (commands.AffectedTokens, error) {
		return s.affectedTokens(by.KeyID, by.Input, now)
	})
}
