package scenario

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Standing has the terms on which a step approves further calls of a tool in its run.
type Standing struct {
	// How many further calls are covered. The default is the approval policy's max_calls.
	MaxCalls *int64 `json:"max_calls,omitzero"`
	// How long calls are covered. The default is the approval policy's max_for.
	MaxFor policy.Duration `json:"max_for,omitzero"`
	// The arguments that a call must have in common with the approved one.
	FixedArguments []string `json:"fixed_arguments,omitempty"`
}

func (s *Standing) terms() api.StandingTerms {
	terms := api.StandingTerms{MaxCalls: s.MaxCalls, FixedArguments: s.FixedArguments}
	if s.MaxFor != 0 {
		terms.MaxFor = s.MaxFor.String()
	}
	return terms
}

func (c *checker) checkStanding(at string, step *Step) {
	switch {
	case step.Standing == nil:
		c.checkNotBlank(at + ".standing")
	case step.Edit != nil:
		c.Addf(at+".standing", "does not go with edit, because an edited call cannot be given a standing approval")
	}
}
