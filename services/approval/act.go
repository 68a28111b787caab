package approval

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Bounds on one approval. Refused attempts past theirs are still refused, and not recorded.
const (
	MaxEdits, MaxQuestions = 20, 20
	maxRefusals            = 100
)

// What a person can attempt. To edit is to open the form for it; a finished edit is an approval.
const (
	attemptApprove = string(api.VoteApprove)
	attemptDeny    = string(api.VoteDeny)
	attemptAsk     = string(api.VoteAsk)
	attemptBypass  = string(api.VoteBypass)
	attemptEdit    = "edit"
	attemptRead    = "read"
)

// move is someone's attempt on an approval.
type move struct {
	approvalID string
	// by has a key or a Slack account. Who that is, is looked up.
	by      events.Person
	attempt string
	// saw reports whether they were shown the arguments as they now stand.
	saw func(*approval) bool

	textRef string
	edit    *events.Edit
}

// outcome is what a move comes to. A refusal has events too, so it is no error of the rule.
type outcome struct {
	caused  []events.Data
	refusal error
}

var (
	errReplayed = api.CodeConflict.Problemf("This click has been dealt with already.")
	errChanged  = api.CodeConflict.Problemf("The arguments are not those that you saw. Look at the approval again.")
)

// act applies no move twice. A vote that was counted before is no error, and causes nothing new.
func (s *state) act(m *move, now time.Time) outcome {
	a, by, err := s.find(m, now)
	if err != nil {
		return outcome{refusal: err}
	} else if by.InteractionID != "" && slices.Contains(a.interactions, by.InteractionID) {
		return outcome{refusal: errReplayed}
	}
	act := events.Act{ApprovalRef: a.ApprovalRef, By: by, TextRef: m.textRef}
	if objection := s.objection(a, by, m.attempt); objection != "" {
		return outcome{caused: a.refuse(act, m.attempt, objection), refusal: api.CodeForbidden.Problemf("%s", objection)}
	}
	saw, status := m.saw(a), a.statusAt(now)
	switch {
	case status != api.ApprovalPending && saw && m.edit == nil && a.hasVoted(by.User, api.VoteVerdict(m.attempt)):
		return outcome{}
	case status != api.ApprovalPending:
		return outcome{refusal: api.CodeConflict.Problemf("This approval has ended: it is %s.", status)}
	case !saw:
		return outcome{refusal: errChanged}
	}
	switch digest := a.current().ArgumentsDigest; m.attempt {
	case attemptApprove:
		return s.approve(a, act, m.edit, now)
	case attemptDeny:
		return causing(&events.ApprovalVoted{Act: act, Verdict: api.VoteDeny, ArgumentsDigest: digest})
	case attemptBypass:
		return causing(&events.ApprovalBypassed{Act: act, Tool: a.request.Call.Tool, ArgumentsDigest: digest},
			s.grant(a, api.ApprovalBypassed, []events.Actor{by.Actor}, digest, now))
	case attemptAsk:
		return ask(a, act)
	default:
		return causing(&events.ApprovalRead{Act: act})
	}
}

func (a *approval) refuse(act events.Act, attempt, message string) []events.Data {
	if a.refusals >= maxRefusals {
		return nil
	}
	return []events.Data{&events.ApprovalRefused{Act: act, Attempt: attempt, Message: message}}
}

// spend records a form from Slack that was refused, so that a replay of it cannot count once the obstacle has gone.
func (s *state) spend(m *move, code api.Code, now time.Time) []events.Data {
	a, by, err := s.find(m, now)
	if err != nil || a.statusAt(now) != api.ApprovalPending || slices.Contains(a.interactions, by.InteractionID) {
		return nil
	}
	return a.refuse(events.Act{ApprovalRef: a.ApprovalRef, By: by}, m.attempt, "The form was refused as "+string(code)+".")
}

func causing(caused ...events.Data) outcome { return outcome{caused: caused} }

// approve counts an edit as its author's approval of the new arguments, and the only one so far.
func (s *state) approve(a *approval, act events.Act, edit *events.Edit, now time.Time) (result outcome) {
	digest, supporters := a.current().ArgumentsDigest, s.supporters(a)
	if edit != nil {
		if a.edition >= MaxEdits {
			return outcome{refusal: api.CodeConflict.Problemf("This call has been edited %d times, which is the most.", MaxEdits)}
		}
		digest, supporters = edit.ArgumentsDigest, nil
		result.caused = append(result.caused, &events.ApprovalEdited{Act: act, Edit: *edit})
	}
	if !slices.ContainsFunc(supporters, func(supporter events.Actor) bool { return supporter.User == act.By.User }) {
		supporters = append(supporters, act.By.Actor)
		result.caused = append(result.caused, &events.ApprovalVoted{Act: act, Verdict: api.VoteApprove, ArgumentsDigest: digest})
	}
	if len(supporters) >= s.approvers(a).Needed() {
		result.caused = append(result.caused, s.grant(a, api.ApprovalGranted, supporters, digest, now))
	}
	return result
}

func (s *state) grant(a *approval, status api.ApprovalStatus, by []events.Actor, digest string, now time.Time) events.Data {
	approvers := s.approvers(a)
	grant := &events.Grant{
		ApprovalID: a.ApprovalID, Time: now, UseBy: now.Add(approvers.Expiry()),
		ArgumentsDigest: digest, ToolHash: a.request.ToolHash, PolicyHash: approvers.Hash(),
	}
	for _, person := range by {
		grant.Approvers = append(grant.Approvers, person.User)
		if person.KeyID != "" {
			grant.KeyIDs = append(grant.KeyIDs, person.KeyID)
		}
	}
	return &events.ApprovalEnded{ApprovalRef: a.ApprovalRef, Status: status, Grant: grant}
}

func ask(a *approval, act events.Act) outcome {
	switch last := a.lastQuestion(); {
	case a.request.Call.Metering.HidesArguments():
		return outcome{refusal: api.CodeConflict.Problemf("This call came through the model proxy, where the agent cannot be asked.")}
	case last != nil && last.answer == nil:
		return outcome{refusal: api.CodeConflict.Problemf("The agent has not answered the last question yet.")}
	case len(a.questions) >= MaxQuestions:
		return outcome{refusal: api.CodeConflict.Problemf("The agent has been asked %d questions, which is the most.", MaxQuestions)}
	default:
		return causing(&events.ApprovalAsked{Act: act})
	}
}

func checkText(field, text string, required bool) error {
	switch {
	case required && strings.TrimSpace(text) == "":
		return api.CodeInvalid.Problemf("%s is required", field)
	case utf8.RuneCountInString(text) > api.MaxCommentLength:
		return api.CodeInvalid.Problemf("%s is longer than %d characters", field, api.MaxCommentLength)
	default:
		return nil
	}
}

func checkDecision(decision *api.ApprovalDecision) error {
	verdict := decision.Verdict
	switch {
	case !slices.Contains([]api.VoteVerdict{api.VoteApprove, api.VoteDeny, api.VoteAsk, api.VoteBypass}, verdict):
		return api.CodeInvalid.Problemf("verdict must be approve, deny, ask or bypass")
	case decision.ArgumentsSHA256 == "" && (verdict == api.VoteApprove || verdict == api.VoteBypass):
		return api.CodeInvalid.Problemf("arguments_sha256 is required, as the approval shows it, so that only what you saw can run")
	case decision.Arguments != nil && string(decision.Arguments) != "null" && verdict != api.VoteApprove:
		return api.CodeInvalid.Problemf("arguments, which edit the call, go with the verdict approve")
	case verdict == api.VoteAsk:
		return checkText("comment, which is the question,", decision.Comment, true)
	case verdict == api.VoteBypass:
		return checkText("comment, which is the reason for the bypass,", decision.Comment, true)
	default:
		return checkText("comment", decision.Comment, false)
	}
}

// questioned returns the approval whose question an agent answers, and whether this very answer has been given before.
func (s *state) questioned(key events.IntentKey, digest func(earlier, tenant string) string, now time.Time) (a *approval, repeated bool, err error) {
	if _, err := s.Usable(key.KeyID, now); err != nil {
		return nil, false, err
	}
	if a = s.lastAsked[key]; a == nil {
		return nil, false, api.CodeNotFound.Problemf("this key has no intent with this id that an approver has asked about")
	}
	switch answer := a.lastQuestion().answer; {
	case answer != nil && answer.TextDigest == digest(answer.TextDigest, a.Tenant):
		return a, true, nil
	case answer != nil:
		return nil, false, api.CodeConflict.Problemf("the last question has been answered; a retry must be identical")
	case a.statusAt(now) != api.ApprovalPending:
		return nil, false, api.CodeConflict.Problemf("the approval has ended; ask for the intent's decision")
	default:
		return a, false, nil
	}
}
