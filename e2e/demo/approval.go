package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func (a *agent) sendEmail(ctx context.Context) error {
	const (
		tool    = "email.send"
		drafted = `{"to": "customer@example.com", "subject": "your printer", "body": "We will send you a new one for free."}`
		edited  = "A technician will call you today."
	)
	mailer := httptest.NewServer(client.NewVerifier(a.url).Require(tool, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, r.Body)
	})))
	defer mailer.Close()

	intent := a.intent("email", tool, drafted)
	decision, err := a.remit.Ask(ctx, intent)
	if err != nil {
		return err
	}
	if decision.Reason != api.ReasonApprovalRequired {
		return fmt.Errorf("%s does not wait for approval: %+v", tool, decision)
	}
	fmt.Printf("  wait   %s (%s)\n", tool, decision.Reason)
	if err := a.editAndApprove(ctx, decision.ApprovalID, edited); err != nil {
		return err
	}

	return a.remit.Guard(ctx, intent, func(ctx context.Context, call *client.Call) error {
		if err := expect(tool, call.Decision, ""); err != nil {
			return err
		}
		asDrafted, _, draftErr := post(ctx, mailer.URL, &client.Call{Arguments: []byte(drafted), Permit: call.Permit})
		asEdited, sent, editErr := post(ctx, mailer.URL, call)
		if err := errors.Join(draftErr, editErr); err != nil {
			return err
		}
		if asDrafted != http.StatusForbidden || asEdited != http.StatusOK || !strings.Contains(sent, edited) {
			return fmt.Errorf("the mailer answered %d to the draft, and %d to %s", asDrafted, asEdited, sent)
		}
		fmt.Printf("         the mailer answers %d to the agent's own draft, and sends %s\n", asDrafted, sent)
		return nil
	})
}

func (a *agent) editAndApprove(ctx context.Context, approvalID, body string) error {
	approval, approvalErr := a.approver.Approval(ctx, approvalID)
	full, argumentsErr := a.approver.ApprovalArguments(ctx, approvalID)
	if err := errors.Join(approvalErr, argumentsErr); err != nil {
		return err
	}
	fmt.Printf("         the support lead is asked: %s\n         they read %s\n         and approve it with another body\n",
		approval.Summary, full.Arguments)
	_, err := a.approver.DecideApproval(ctx, approvalID, api.ApprovalDecision{
		Verdict: api.VoteApprove, ArgumentsSHA256: full.ArgumentsSHA256, Arguments: fmt.Appendf(nil, `{"body": %q}`, body),
	})
	return err
}
