package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// subAgent is a key that a step has delegated.
type subAgent struct {
	keyID string
	// top describes the key at the top of its chain.
	top *Key
}

// checkAs checks that a step's as names the sub-agent of an earlier step.
func (c *checker) checkAs(at string, step *Step) {
	switch {
	case step.As == "":
		c.checkNotBlank(at + ".as")
	case step.Key != nil:
		c.Addf(at+".as", "does not go with key in one step")
	case !c.subAgents[step.As]:
		c.Addf(at+".as", "no earlier step in this test delegates to the agent %s%s", step.As, hint(step.As, c.subAgents))
	}
}

func (c *checker) checkDelegate(at string, step *Step) {
	if step.Key != nil {
		c.checkKey(at+".key", step.Key)
	}
	for i, asked := range step.Delegate.Scopes {
		if err := scope.Check(asked); err != nil {
			c.Addf(fmt.Sprintf("%s.delegate.scopes[%d]", at, i), "%v", err)
		}
	}
	switch agent := step.Delegate.Agent; {
	case step.Refused:
	case c.subAgents[agent]:
		c.Addf(at+".delegate.agent", "is the name of an earlier sub-agent in this test")
	default:
		c.subAgents[agent] = true
	}
}

// caller returns the id of the key that takes a step, and the description of that key or of its top key.
func (p *player) caller(step *Step) (keyID string, described *Key, err error) {
	if sub, found := p.subAgents[step.As]; found {
		return sub.keyID, sub.top, nil
	}
	described = cmp.Or(step.Key, &p.test.Key)
	keyID, err = p.keyID(described)
	return keyID, described, err
}

// delegate creates a step's sub-agent. It fails unless the delegation is accepted or refused as the step says.
func (p *player) delegate(step *Step) error {
	parentID, top, err := p.caller(step)
	if err != nil {
		return err
	}
	asked := step.Delegate
	request := api.DelegationRequest{Agent: asked.Agent, Scopes: asked.Scopes, MaxCostUSD: asked.MaxCostUSD, RunID: cmp.Or(step.Run, defaultRun)}
	if asked.TTL != 0 {
		request.TTL = asked.TTL.String()
	}
	keyID, err := p.system.Delegate(parentID, request)
	problem, refused := errors.AsType[*api.Problem](err)
	switch {
	case refused && step.Refused && problem.Code != api.CodeInvalid:
		return nil
	case err != nil:
		return fmt.Errorf("the delegation was refused: %w", err)
	case step.Refused:
		return errors.New("the delegation was accepted, and the step expects it to be refused")
	}
	p.subAgents[asked.Agent] = subAgent{keyID, top}
	return nil
}

// nameCap renames the cap that has stopped a call after its sub-agent, since a test cannot know the id of a key.
func (p *player) nameCap(decision *api.Decision) {
	keyID, isCap := policy.CappedKey(decision.Limit)
	for agent, sub := range p.subAgents {
		if isCap && sub.keyID == keyID {
			decision.Limit = strings.Replace(decision.Limit, keyID, agent, 1)
			decision.Message = strings.ReplaceAll(decision.Message, keyID, agent)
		}
	}
}
