package approval

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// maxQuestions limits the questions that the agent is asked in one approval.
//
//remit:limit Approvals | count | Questions in one approval
const maxQuestions = 20

// ask puts a person's question to the agent. Only one question is open at a time.
func ask(a *approval, act events.Act) outcome {
	last := a.lastQuestion()
	switch {
	case a.request.Call.Metering.HidesArguments():
		return conflict("This call came through the model proxy, where the agent cannot be asked.")
	case last != nil && last.answer == nil:
		return conflict("The agent has not answered the last question yet.")
	case len(a.questions) >= maxQuestions:
		return conflict("The agent has been asked %d questions, which is the limit.", maxQuestions)
	default:
		return accepted(&events.ApprovalAsked{Act: act})
	}
}

// answerDigest returns the digest of an answer's text under a tenant's key. It uses the same generation of that key as
// the earlier digest, so that the two can be compared, or the current generation if earlier is empty.
type answerDigest func(earlier, tenant string) string

// checkAnswer returns the approval whose question an agent is answering. isRetry is true if exactly this answer has
// already been recorded.
func (s *state) checkAnswer(intent events.IntentKey, digest answerDigest, now time.Time) (a *approval, isRetry bool, err error) {
	if _, err := s.ActiveKey(intent.KeyID, now); err != nil {
		return nil, false, err
	}
	a = s.lastAsked[intent]
	if a == nil {
		return nil, false, api.CodeNotFound.Problemf("this key has no intent with this id that an approver has asked about")
	}
	recorded := a.lastQuestion().answer
	switch {
	case recorded != nil && recorded.TextDigest == digest(recorded.TextDigest, a.Tenant):
		return a, true, nil
	case recorded != nil:
		return nil, false, api.CodeConflict.Problemf("the last question has been answered; a retry must be identical")
	case a.statusAt(now) != api.ApprovalPending:
		return nil, false, api.CodeConflict.Problemf("the approval has ended; ask for the intent's decision")
	default:
		return a, false, nil
	}
}
