package approval

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/approval/internal/slack"
)

// doctor checks that each approval policy has enough people who can vote, and that Slack is set up for it.
func (svc *approvalService) doctor(ctx context.Context, by commands.By[commands.None]) ([]api.SetupFinding, error) {
	var able voters
	rules, err := runner.Read(ctx, svc.Runner, func(s *state, now time.Time) (*policy.Policy, error) {
		if _, err := s.Authorize(by.KeyID, probe.Need, now); err != nil {
			return nil, err
		}
		able = s.voters(now)
		return s.Policy, nil
	})
	if err != nil {
		return nil, err
	}
	var findings []api.SetupFinding
	for _, listed := range rules.Document.ApprovalPolicies {
		findings = append(findings, checkVoters(rules.Approvals[listed.Name], able).Of(probe.Approvals, listed.Name))
	}
	return append(findings, slack.Diagnose(ctx, svc.Slack, rules)...), nil
}

// checkVoters gives only a warning for too few voters, since an operator can still create their keys while a call waits.
func checkVoters(approvalPolicy *policy.ApprovalPolicy, all voters) probe.Result {
	fix := "Give each a key, with remit key create --user NAME --scope approval:decide. " +
		"Or give each a slack_user_id, and the approval policy a slack_channel."
	if approvalPolicy.NamesGroups() {
		fix += " For a group, give its members approval:decide in a rule of their identity provider."
	}
	switch able, unable := all.under(approvalPolicy); {
	case able >= approvalPolicy.Needed() && approvalPolicy.NamesGroups():
		return probe.OK("It needs %d to approve. Only the identity provider knows how many people are in its groups.", approvalPolicy.Needed())
	case able >= approvalPolicy.Needed():
		return probe.OK("Approvers who can vote: %d. It needs %d.", able, approvalPolicy.Needed())
	case !all.hasCallers:
		return probe.Skipped("No agent has a key yet. Once one does, these need a way to vote: %s.", probe.List(unable))
	default:
		return probe.Warning("It needs %d to approve, and %d can vote. These have no way to: %s.",
			approvalPolicy.Needed(), able, probe.List(unable)).WithFix("%s", fix)
	}
}
