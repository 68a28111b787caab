package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const (
	defaultRun = "run-1"
	taskID     = "task-1"
)

// player plays one test.
type player struct {
	system   System
	coverage *coverage
	file     *File
	// test is file.Tests[index].
	index       int
	test        *Test
	keepAnswers bool

	// keys holds the ids of the keys that have been created, by their descriptions as JSON.
	keys map[string]string
	// subAgents holds the keys that steps have delegated, by their agents' names.
	subAgents map[string]subAgent
	// calls holds the calls that have an id, and the latest under "". made counts all of them.
	calls map[string]*call
	made  int
}

// call is one call that a test has made.
type call struct {
	step  *Step
	key   *Key
	keyID string
	// intent has only the ids and the names if the call is a purchase.
	intent api.Intent
	// decision is the latest answer, and rules has the rules that gave it, unless it is a plain allow.
	decision  api.Decision
	rules     []Rule
	completed bool
}

// play plays the steps until one fails.
func (p *player) play(ctx context.Context) Result {
	p.keys = map[string]string{}
	p.subAgents = map[string]subAgent{}
	p.calls = map[string]*call{}
	result := Result{Name: p.test.Name, File: p.file.Name, Line: p.file.decoded.Line(testPath(p.index))}
	if err := p.openTask(); err != nil {
		result.Failure = &Failure{Line: p.file.decoded.Line(testPath(p.index) + ".task"), Action: "open the task", Error: err.Error()}
		return result
	}
	for i := range p.test.Steps {
		step := &p.test.Steps[i]
		line := p.file.decoded.Line(stepPath(p.index, i))
		for repetition := int64(1); repetition <= step.repetitions() && ctx.Err() == nil; repetition++ {
			asked, err := p.playStep(step)
			if asked != nil && p.keepAnswers {
				result.Answers = append(result.Answers, answerOf(&asked.decision, line))
			}
			result.Failure = p.failure(step, asked, err)
			if failure := result.Failure; failure != nil {
				failure.Line, failure.Step, failure.Action = line, i+1, step.describe()
				failure.Repetition, failure.Repetitions = repetition, step.repetitions()
				return result
			}
		}
	}
	return result
}

// failure returns how a step has failed, without its place, or nil if it has passed. The call may be nil.
func (p *player) failure(step *Step, asked *call, err error) *Failure {
	switch {
	case errors.Is(err, catalog.ErrBadKey) && step.As != "":
		return &Failure{Error: "the sub-agent's key has expired; give its delegation a longer ttl"}
	case errors.Is(err, catalog.ErrBadKey):
		return &Failure{Error: "the key has outlived its role's max_key_ttl; to get a new one, give this step a key with another name"}
	case err != nil:
		return &Failure{Error: err.Error()}
	case asked == nil || step.accepts(asked):
		return nil
	}
	failure := &Failure{Expected: step.expected(), Got: new(answerOf(&asked.decision, 0)), Rules: asked.rules}
	if step.RunsWith != nil {
		failure.Got.Arguments = asked.runsWith()
	}
	if failure.Rules == nil && asked.decision.Decision == api.Allow {
		failure.Rules = p.coverage.allowing(asked, p.checks(asked))
	}
	return failure
}

// playStep does what a step says, once. It returns the call that got an answer, if any did.
func (p *player) playStep(step *Step) (*call, error) {
	switch step.action() {
	case wait:
		return nil, p.system.Wait(time.Duration(step.Wait))
	case complete:
		return nil, p.complete(p.calls[step.Complete], step.Completion)
	case delegate:
		return nil, p.delegate(step)
	case retry:
		return p.ask(p.calls[step.Retry])
	case approve, deny:
		voted := p.calls[step.Call]
		if err := p.vote(step, voted); err != nil {
			return nil, err
		}
		return p.ask(voted)
	default:
		made, err := p.newCall(step)
		if err != nil {
			return nil, err
		}
		return p.ask(made)
	}
}

func (p *player) openTask() error {
	task := p.test.Task
	if task == nil {
		return nil
	}
	spender, err := p.keyID(&p.test.Key)
	if err != nil {
		return err
	}
	return p.system.OpenTask(api.TaskRequest{
		TaskID: taskID, Tenant: p.test.Key.Tenant, Spenders: []string{spender},
		Currency: task.Currency, BudgetMinor: task.BudgetMinor, MaxTokenMinor: task.MaxTokenMinor, Every: api.Period(task.Every),
	})
}

// keyID returns the id of the key with a description, and creates that key if the test has not used it yet.
func (p *player) keyID(key *Key) (string, error) {
	description, err := json.Marshal(key)
	if id := p.keys[string(description)]; id != "" || err != nil {
		return id, err
	}
	id, err := p.createKey(key)
	if err != nil {
		return "", fmt.Errorf("the key cannot be created: %w", err)
	}
	p.keys[string(description)] = id
	return id, nil
}

func (p *player) createKey(key *Key) (keyID string, err error) {
	grant := api.Grant{
		Tenant: key.Tenant, Role: key.Role, Scopes: key.Scopes, Team: key.Team, RunID: key.RunID,
		User: key.User, Agent: key.Agent, Customer: key.Customer, Workspace: key.Workspace,
	}
	if key.Person == nil {
		return p.system.CreateKey(grant)
	}
	person := key.Person
	return p.system.CreateKeyForPerson(grant, api.Grant{Role: person.Role, Scopes: person.Scopes, Team: person.Team, User: key.User})
}

func (p *player) newCall(step *Step) (*call, error) {
	keyID, key, err := p.caller(step)
	if err != nil {
		return nil, err
	}
	p.made++
	agent, version, _ := strings.Cut(step.Agent, "@")
	made := &call{step: step, key: key, keyID: keyID, intent: api.Intent{
		IntentID: "call-" + strconv.Itoa(p.made), RunID: cmp.Or(step.Run, defaultRun),
		Tool: step.Tool, Arguments: step.Arguments, SchemaHash: step.SchemaHash,
		Model: step.Model, InputTokens: step.InputTokens, MaxOutputTokens: step.MaxOutputTokens,
		WithTools: step.WithTools, PromptID: step.PromptID,
		User: step.User, Customer: step.Customer, Workspace: step.Workspace, Agent: api.Agent{ID: agent, Version: version},
	}}
	if step.action() == callModel {
		made.intent.Operation = cmp.Or(api.Operation(step.Operation), api.OperationChat)
	}
	p.calls[step.ID] = made
	p.calls[""] = made
	return made, nil
}

// ask sends a call, for the first time or again, and completes it if it is allowed and is not to stay open.
func (p *player) ask(c *call) (_ *call, err error) {
	if purchase := c.step.Spend; purchase != nil {
		c.decision, err = p.system.Spend(c.keyID, api.SpendRequest{
			IntentID: c.intent.IntentID, RunID: c.intent.RunID, TaskID: taskID, MerchantID: purchase.MerchantID,
			AmountCeilingMinor: purchase.AmountCeilingMinor, Currency: cmp.Or(purchase.Currency, p.test.Task.Currency), MaxUses: purchase.MaxUses,
			Memo: purchase.Memo, OrderReference: purchase.OrderReference,
			User: c.intent.User, Customer: c.intent.Customer, Workspace: c.intent.Workspace, Agent: c.intent.Agent,
		})
	} else {
		c.decision, err = p.system.Decide(c.keyID, c.intent)
	}
	if err != nil {
		return nil, err
	}
	p.nameCap(&c.decision)
	c.rules = p.coverage.deciding(c, func() []api.Check { return p.checks(c) })
	p.coverage.record(c)
	if c.decision.Decision == api.Allow && c.step.Spend == nil && !c.step.KeepOpen && !c.completed {
		err = p.complete(c, c.step.Completion)
	}
	return c, err
}

// checks returns the registry's checks of a call, or nil for a purchase.
func (p *player) checks(c *call) []api.Check {
	if c.step.Spend != nil {
		return nil
	}
	return p.system.Explain(c.keyID, c.intent)
}

func (p *player) complete(c *call, completion Completion) error {
	switch {
	case c.decision.Decision != api.Allow:
		return fmt.Errorf("the call cannot be completed, because its answer is %s", c.decision.Decision)
	case c.completed:
		return errors.New("the call has been completed already")
	}
	report := api.Completion{
		IntentID: c.intent.IntentID, Outcome: cmp.Or(api.Outcome(completion.Outcome), api.OutcomeSuccess), CostUSD: completion.CostUSD,
	}
	if completion.OutputTokens != nil {
		report.Usage = &api.Usage{InputTokens: *c.intent.InputTokens, OutputTokens: *completion.OutputTokens}
	}
	c.completed = true
	if err := p.system.Complete(c.keyID, report); err != nil {
		return fmt.Errorf("the call cannot be completed: %w", err)
	}
	return nil
}

// vote casts a step's vote on a call. It fails unless the vote is accepted or refused as the step says.
func (p *player) vote(step *Step, c *call) error {
	if c.decision.Decision != api.Pending || c.decision.ApprovalID == "" {
		return fmt.Errorf("the call waits for no approval; its answer is %s", answerOf(&c.decision, 0))
	}
	verdict, user := api.VoteApprove, step.Approve
	if step.action() == deny {
		verdict, user = api.VoteDeny, step.Deny
	}
	keyID, err := p.voterKeyID(c.key.Tenant, user, step.Groups)
	if err != nil {
		return err
	}
	if step.Standing != nil {
		err = p.system.VoteStanding(keyID, c.decision.ApprovalID, step.Standing.terms())
	} else {
		err = p.system.Vote(keyID, c.decision.ApprovalID, verdict, step.Edit)
	}
	_, refused := errors.AsType[*api.Problem](err)
	switch {
	case refused && step.Refused:
		return nil
	case refused:
		return fmt.Errorf("the vote was refused: %w", err)
	case err == nil && step.Refused:
		return errors.New("the vote was accepted, and the step expects it to be refused")
	default:
		return err
	}
}

func (p *player) voterKeyID(tenant, user string, groups []string) (string, error) {
	scopes := []string{scope.ApprovalDecide}
	if len(groups) == 0 {
		return p.keyID(&Key{Tenant: tenant, Scopes: scopes, Names: Names{User: user}})
	}
	return p.system.CreateMember(api.Grant{Tenant: tenant, Scopes: scopes, User: user}, groups)
}

// describe says in a few words what a step does.
func (s *Step) describe() string {
	switch does := s.action(); does {
	case callTool, callModel:
		return cmp.Or(s.Tool, s.Model)
	case delegate:
		return "delegate to " + s.Delegate.Agent
	case spend:
		return "spend at " + s.Spend.MerchantID
	case wait:
		return "wait " + s.Wait.String()
	default:
		return string(does) + ": " + cmp.Or(s.Approve, s.Deny, s.Retry, s.Complete)
	}
}
