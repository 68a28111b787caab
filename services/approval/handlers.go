package approval

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

func (svc *approvalService) list(ctx context.Context, by commands.By[commands.ApprovalFilter]) (api.List[api.Approval], error) {
	page, err := runner.Read(ctx, svc.Runner, func(s *state, now time.Time) (api.List[*view], error) {
		return s.list(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.List[api.Approval]{}, err
	}
	list := api.List[api.Approval]{Items: make([]api.Approval, len(page.Items)), NextCursor: page.NextCursor}
	for i, v := range page.Items {
		list.Items[i], err = svc.describeWithPayloads(ctx, v)
		if err != nil {
			return api.List[api.Approval]{}, err
		}
	}
	return list, nil
}

func (svc *approvalService) get(ctx context.Context, by commands.By[string]) (api.Approval, error) {
	v, err := runner.Read(ctx, svc.Runner, func(s *state, now time.Time) (*view, error) {
		return s.get(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.Approval{}, err
	}
	return svc.describeWithPayloads(ctx, v)
}

func (svc *approvalService) findAffectedVotes(ctx context.Context, by commands.By[catalog.Revocation]) (api.Affected[api.CastVote], error) {
	return runner.Read(ctx, svc.Runner, func(s *state, now time.Time) (api.Affected[api.CastVote], error) {
		return s.affectedVotes(by.KeyID, by.Input, now)
	})
}

// describeWithPayloads returns an approval's description with whatever the payload store still has of it: the summary,
// the redacted arguments, a purchase's memo, comments, questions and answers. Text that has expired or been erased is
// left empty.
func (svc *approvalService) describeWithPayloads(ctx context.Context, v *view) (api.Approval, error) {
	described := v.describe()
	v.addStanding(&described)
	described.ArgumentsSHA256 = svc.argumentsSHA256(&v.approval)
	if v.erased {
		return described, nil
	}
	if err := svc.addMemo(ctx, v, &described); err != nil {
		return described, err
	}
	hasPreview, err := svc.addPreview(ctx, v, &described)
	if err != nil {
		return described, err
	}

	// loadText does nothing after its first failure, which it leaves in err.
	loadText := func(ref string, kind payloads.Kind) string {
		var content []byte
		if err == nil {
			content, err = svc.Payloads.Find(ctx, ref, kind, v.CallID)
		}
		return string(content)
	}
	if !hasPreview && v.hasArguments() {
		described.Summary = loadText(v.currentArguments().SummaryRef, payloads.Summary)
	}
	for i, cast := range v.votes {
		described.Votes[i].Comment = loadText(cast.TextRef, payloads.Comment)
	}
	for i, q := range v.questions {
		described.Questions[i].Text = loadText(q.asked.TextRef, payloads.Comment)
		if q.answer != nil {
			described.Questions[i].Answer = loadText(q.answer.TextRef, payloads.Comment)
		}
	}
	return described, err
}

// addMemo gives the description of a purchase its memo and order reference, which are also among its arguments.
func (svc *approvalService) addMemo(ctx context.Context, v *view, described *api.Approval) error {
	memo, err := svc.Payloads.FindMemo(ctx, v.request.Call.MemoRef, v.CallID)
	if err != nil || memo.IsZero() {
		return err
	}
	described.Memo, described.OrderReference = memo.Memo, memo.OrderReference
	described.RedactedArguments = preview.Members(payment.Arguments(v.TaskID, described.Purchase, memo))
	return nil
}

// addPreview sets a description's summary and redacted arguments from the call's stored arguments. It reports false if
// those are no longer shown, or no longer kept.
func (svc *approvalService) addPreview(ctx context.Context, v *view, described *api.Approval) (added bool, err error) {
	if !v.showsArguments() {
		return false, nil
	}
	claim := svc.Memory.Claim(fair.Tenant(v.Tenant))
	defer claim.Release()
	raw, err := svc.LoadArguments(ctx, claim, v.currentArguments().ArgumentsRef, v.CallID)
	if err != nil && !errors.Is(err, payloads.ErrGone) {
		return false, err
	}
	parsed, parseErr := arguments.Parse(raw)
	usable := raw != nil && parseErr == nil
	if !usable {
		return false, nil
	}

	digest := func(hash [sha256.Size]byte) string { return svc.Digester.Digest(v.Tenant, hash) }
	summary, summaryCut := preview.Summary(v.tool.Tool, parsed.Values)
	redacted, argumentsCut := shortenArguments(preview.Redact(v.tool.Tool, raw, digest), v.tool.VisibleArguments)
	described.Summary = summary
	described.RedactedArguments = redacted
	described.Shortened = summaryCut || argumentsCut
	return true, nil
}

// argumentsSHA256 returns the hash of an approval's current arguments in hex, recovered from their keyed digest.
func (svc *approvalService) argumentsSHA256(a *approval) string {
	hash, _ := svc.Digester.Hash(a.Tenant, a.currentArguments().ArgumentsDigest) // Remit made the digest, so it is well formed
	return hex.EncodeToString(hash)
}
