package approval

import (
	"cmp"
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

func (svc *approvalService) listStanding(
	ctx context.Context, by commands.By[commands.StandingFilter],
) (api.List[api.StandingApproval], error) {
	return runner.Read(ctx, svc.Runner, func(s *state, now time.Time) (api.List[api.StandingApproval], error) {
		return s.listStanding(by.KeyID, by.Input, now)
	})
}

// withdrawStanding withdraws a standing approval through the API, and returns it as it then is.
func (svc *approvalService) withdrawStanding(ctx context.Context, by commands.By[string]) (api.StandingApproval, error) {
	if err := svc.recordWithdrawal(ctx, by.Input, personWithKey(by.KeyID)); err != nil {
		return api.StandingApproval{}, err
	}
	return runner.Read(ctx, svc.Runner, func(s *state, now time.Time) (api.StandingApproval, error) {
		a := s.byID[by.Input]
		if a == nil {
			return api.StandingApproval{}, errNoStanding
		}
		return a.describeStanding(s.Snapshot, now), nil
	})
}

// recordWithdrawal returns once the withdrawal is in the log. The ledger reads it before any later intent.
func (svc *approvalService) recordWithdrawal(ctx context.Context, approvalID string, by events.Person) error {
	result, err := runner.Change(ctx, svc.Runner, func(s *state, now time.Time) ([]events.Data, outcome, error) {
		result := s.withdrawStanding(approvalID, by, now)
		return result.events, result, nil
	})
	return cmp.Or(err, result.refusal)
}

func (h channelHandler) BeginStanding(ctx context.Context, from channel.Action) (channel.StandingForm, error) {
	action := newChannelAction(from, actionApprove)
	action.standing = new(api.StandingTerms)
	result, err := h.svc.submit(ctx, action, recordRefusalOnly)
	if err != nil {
		return channel.StandingForm{}, errorForPerson(err)
	}
	described, err := h.svc.describeWithPayloads(ctx, result.before)
	if err != nil {
		return channel.StandingForm{}, errorForPerson(err)
	}
	if described.StandingOffer == nil {
		return channel.StandingForm{}, errEnded(described.Status)
	}
	form := channel.StandingForm{StandingOffer: *described.StandingOffer, Quorum: described.Quorum}
	for _, name := range form.FixableArguments {
		form.Arguments = append(form.Arguments, argumentOf(name, described.RedactedArguments[name]))
	}
	return form, nil
}

func (h channelHandler) SubmitStanding(ctx context.Context, from channel.Action, terms api.StandingTerms) error {
	action := newChannelAction(from, actionApprove)
	action.standing = &terms
	err := h.svc.perform(ctx, action, "", nil)
	h.recordRefusedForm(ctx, action, err)
	return errorForPerson(err)
}

func (h channelHandler) WithdrawStanding(ctx context.Context, from channel.Action) error {
	return errorForPerson(h.svc.recordWithdrawal(ctx, approvalIDOf(from.Handle), from.By))
}
