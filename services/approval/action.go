package approval

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// maxRefusals limits the refused actions that are recorded for one approval. Later ones are still refused.
//
//remit:limit Approvals | count | Refused attempts recorded for one approval | Later ones are refused without a record
const maxRefusals = 100

// actionKind is what a person tries to do. Its values are stored in approval.refused events.
type actionKind string

const (
	actionApprove = actionKind(api.VoteApprove)
	actionDeny    = actionKind(api.VoteDeny)
	actionAsk     = actionKind(api.VoteAsk)
	actionBypass  = actionKind(api.VoteBypass)
	// actionEdit opens the form for an edit. Submitting that form is an actionApprove with an edit.
	actionEdit actionKind = "edit"
	// actionRead reads all of a call's arguments.
	actionRead actionKind = "read"
	// actionWithdraw withdraws a standing approval. It is decided by withdrawStanding, since its approval has ended.
	actionWithdraw actionKind = "withdraw"
)

// action is a person's attempt to do something with an approval, through the API or a channel.
type action struct {
	approvalID string
	kind       actionKind
	// by has either a key or an account in a channel. The rules look up which user that is.
	by events.Person
	// sawCurrent reports whether the person was shown the approval's current arguments, and not an earlier version.
	sawCurrent func(*approval) bool

	// textRef refers to the person's comment or question in the payload store, if there is one.
	textRef string
	// edit is the change to the arguments that goes with an approval, if there is one.
	edit *events.Edit
	// standing is set if an approval is also for further calls.
	standing *api.StandingTerms
}

// outcome is the result of an action. A refusal may have events to record too, which is why the rules return it here
// and not as an error.
type outcome struct {
	events  []events.Data
	refusal error
}

func accepted(caused ...events.Data) outcome { return outcome{events: caused} }

// conflict refuses an action that does not fit the approval's current state, and records nothing.
func conflict(format string, args ...any) outcome {
	return outcome{refusal: api.CodeConflict.Problemf(format, args...)}
}

var errReplayed = api.CodeConflict.Problemf("This interaction has already been handled.")

func errEnded(status api.ApprovalStatus) error {
	return api.CodeConflict.Problemf("This approval has ended: it is %s.", status)
}

// decide returns the outcome of an action. No action takes effect twice: a replayed interaction is refused with
// errReplayed, and a repeat of a vote that has been counted succeeds without events.
func (s *state) decide(action *action, now time.Time) outcome {
	a, by, err := s.resolve(action, now)
	if err != nil {
		return outcome{refusal: err}
	}
	if a.hasInteraction(by) {
		return outcome{refusal: errReplayed}
	}
	act := events.Act{ApprovalRef: a.ApprovalRef, By: by, TextRef: action.textRef}
	if reason := s.whyForbidden(a, by, action.kind); reason != "" {
		return outcome{events: a.refusalEvents(act, action.kind, reason), refusal: api.CodeForbidden.Problemf("%s", reason)}
	}

	sawCurrent := action.sawCurrent(a)
	if status := a.statusAt(now); status != api.ApprovalPending {
		isRetry := sawCurrent && action.edit == nil && a.hasVoted(by.User, api.VoteVerdict(action.kind))
		if isRetry && a.repeatsVote(by.User, action.standing) {
			return accepted()
		}
		return outcome{refusal: errEnded(status)}
	}
	if !sawCurrent {
		return conflict("The arguments are not those that you saw. Look at the approval again.")
	}

	switch action.kind {
	case actionApprove:
		terms, err := s.standingTerms(a, action.standing)
		if err != nil {
			return outcome{refusal: err}
		}
		return s.approve(a, act, action.edit, terms, now)
	case actionDeny:
		return deny(a, act)
	case actionBypass:
		return s.bypass(a, act, now)
	case actionAsk:
		return ask(a, act)
	default: // actionEdit and actionRead both show the person arguments in full
		return accepted(&events.ApprovalRead{Act: act})
	}
}

// refusalEvents returns the event that records a refused action, or nothing once maxRefusals is reached.
func (a *approval) refusalEvents(act events.Act, kind actionKind, message string) []events.Data {
	if a.refusalCount >= maxRefusals {
		return nil
	}
	return []events.Data{&events.ApprovalRefused{Act: act, Attempt: string(kind), Message: message}}
}

// refuseForm returns the event that records a refused form from a channel. The record marks the interaction as handled.
// Without it, a replay of the same request could succeed later, once the cause of the refusal had gone.
func (s *state) refuseForm(action *action, code api.Code, now time.Time) []events.Data {
	a, by, err := s.resolve(action, now)
	if err != nil || a.statusAt(now) != api.ApprovalPending || a.hasInteraction(by) {
		return nil
	}
	act := events.Act{ApprovalRef: a.ApprovalRef, By: by}
	return a.refusalEvents(act, action.kind, "The form was refused as "+string(code)+".")
}

// checkDecision validates a decision that came through the API, as far as that is possible without the state.
func checkDecision(decision *api.ApprovalDecision) error {
	verdict := decision.Verdict
	consents := verdict == api.VoteApprove || verdict == api.VoteBypass
	hasEdit := decision.Arguments != nil && string(decision.Arguments) != "null"
	switch {
	case !consents && verdict != api.VoteDeny && verdict != api.VoteAsk:
		return api.CodeInvalid.Problemf("verdict must be approve, deny, ask or bypass")
	case consents && decision.ArgumentsSHA256 == "":
		return api.CodeInvalid.Problemf("arguments_sha256 is required, as the approval shows it, so that only what you saw can run")
	case hasEdit && verdict != api.VoteApprove:
		return api.CodeInvalid.Problemf("arguments, which edit the call, go with the verdict approve")
	case decision.Standing != nil && (hasEdit || verdict != api.VoteApprove):
		return api.CodeInvalid.Problemf("a standing approval goes only with the verdict approve, and with no edit of the arguments")
	case verdict == api.VoteAsk:
		return checkRequiredText("comment, which is the question,", decision.Comment)
	case verdict == api.VoteBypass:
		return checkRequiredText("comment, which is the reason for the bypass,", decision.Comment)
	default:
		return checkTextLength("comment", decision.Comment)
	}
}

// checkRequiredText refuses text that is blank or too long. The error starts with the field's description.
func checkRequiredText(field, text string) error {
	if strings.TrimSpace(text) == "" {
		return api.CodeInvalid.Problemf("%s is required", field)
	}
	return checkTextLength(field, text)
}

func checkTextLength(field, text string) error {
	if utf8.RuneCountInString(text) > api.MaxCommentLength {
		return api.CodeInvalid.Problemf("%s is longer than %d characters", field, api.MaxCommentLength)
	}
	return nil
}
