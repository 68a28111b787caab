package scenario

import (
	"context"
	"encoding/json"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

// System is a Remit whose clock a test can move. Its methods do what the API does.
type System interface {
	CreateKey(grant api.Grant) (keyID string, err error)
	// CreateMember creates the key of a person who is in some of the groups that approval policies list.
	CreateMember(grant api.Grant, groups []string) (keyID string, err error)
	// CreateKeyForPerson creates the key of a workload that acts for a person.
	CreateKeyForPerson(workload, person api.Grant) (keyID string, err error)
	Delegate(parentKeyID string, request api.DelegationRequest) (keyID string, err error)
	OpenTask(task api.TaskRequest) error
	Decide(keyID string, intent api.Intent) (api.Decision, error)
	Spend(keyID string, spend api.SpendRequest) (api.Decision, error)
	Complete(keyID string, report api.Completion) error
	// Vote approves or denies. changes is a JSON object with an approver's new values for some arguments, or nil.
	Vote(keyID, approvalID string, verdict api.VoteVerdict, changes json.RawMessage) error
	// VoteStanding approves a call together with further ones.
	VoteStanding(keyID, approvalID string, terms api.StandingTerms) error
	// Explain returns the registry's checks of an intent that has been decided.
	Explain(keyID string, intent api.Intent) []api.Check
	Wait(duration time.Duration) error
}

// Options says how tests are run.
type Options struct {
	// Start returns a System in which the policy has been applied, and nothing else has happened.
	Start func(document *policy.Document, now time.Time) (System, error)
	// Selects reports whether the test with a name is run. If it is nil, all are.
	Selects func(name string) bool
	// KeepAnswers puts every answer in the report, and not only those that fail.
	KeepAnswers bool
}

// Run plays the tests of files that have been read against a policy. A test that fails is no error.
//
// The policy's observe entries are left out. They end by themselves, and a test is to show what happens then.
func Run(ctx context.Context, rules *policyfile.File, files []*File, options Options) (*Report, error) {
	enforced := *rules.Document
	enforced.Observe = nil
	report := &Report{IgnoredObserve: len(rules.Document.Observe)}
	reached := newCoverage(rules)
	for _, file := range files {
		for i := range file.Tests {
			test := &file.Tests[i]
			if options.Selects != nil && !options.Selects(test.Name) {
				report.Skipped++
				continue
			}
			document := &enforced
			if test.Observe {
				document = observed(enforced, test.start())
			}
			system, err := options.Start(document, test.start())
			if err != nil {
				return nil, err
			}
			p := &player{system: system, coverage: reached, file: file, index: i, test: test, keepAnswers: options.KeepAnswers}
			result := p.play(ctx)
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			report.add(result)
		}
	}
	report.Unreached = reached.unreached()
	return report, nil
}

// observed returns a policy that observes every tenant, from the given time and for as long as a policy may.
func observed(document policy.Document, from time.Time) *policy.Document {
	for _, tenant := range document.Tenants {
		document.Observe = append(document.Observe, policy.Observe{Tenant: tenant.TenantID, Until: policy.Time(from.Add(policy.MaxObservation))})
	}
	return &document
}
