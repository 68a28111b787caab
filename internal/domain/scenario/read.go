package scenario

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const (
	// MaxBytes limits the size of a file of tests.
	//remit:limit Policies | bytes | A file of policy tests
	MaxBytes = 8 << 20
	// MaxSteps limits the steps in a file of tests, with each repetition counted.
	//remit:limit Policies | count | Steps in a file of policy tests, with their repetitions
	MaxSteps = 200_000
	// MaxWait limits the sum of the waits in one test.
	//remit:limit Policies | duration | The waits of one policy test together
	MaxWait = policy.MaxDuration
	// maxArgumentBytes limits a call's arguments to what fits in a request.
	maxArgumentBytes = 1 << 20
	// minYear and maxYear limit a test's start to times that ids can hold.
	minYear, maxYear = 2000, 2200
)

// File is a file of tests that has been read and has no errors.
type File struct {
	Name string
	Document
	decoded *policyfile.Decoded
}

// Read reads a file of tests in YAML or JSON, and checks it against the policy that it is to test. If the file is
// invalid, the error is an *api.Problem that lists every error with its line.
func Read(source api.PolicyFile, rules *policy.Policy) (*File, error) {
	if len(source.Content) > MaxBytes {
		return nil, api.CodeTooLarge.Problemf("%s is larger than %d MiB; split it into several files", source.Name, MaxBytes>>20)
	}
	file := &File{Name: source.Name}
	file.decoded = policyfile.Decode(source, &file.Document, `the file is empty; a file of tests starts with "tests:"`)
	if file.decoded.IsComplete() {
		c := &checker{Decoded: file.decoded, rules: rules}
		if file.Version != nil && *file.Version != 1 {
			c.Addf("version", "must be 1")
		}
		c.checkTests(file.Tests)
	}
	if findings := file.decoded.Findings(); len(findings) > 0 {
		problem := api.CodeInvalid.Problemf("no test was run, because of these errors:")
		problem.Errors = findings
		return nil, problem
	}
	return file, nil
}

func testPath(test int) string       { return fmt.Sprintf("tests[%d]", test) }
func stepPath(test, step int) string { return fmt.Sprintf("tests[%d].steps[%d]", test, step) }

// checker finds what is wrong with tests whose values have the right types.
type checker struct {
	*policyfile.Decoded
	rules *policy.Policy
	// steps counts the file's steps so far, with their repetitions.
	steps int64

	// These are for the test that is being checked. calls holds its calls so far by id, and the latest under "".
	test  *Test
	calls map[string]*Step
	// subAgents holds the names of the sub-agents that the test's steps have delegated to so far.
	subAgents map[string]bool
	waited    time.Duration
}

func (c *checker) checkTests(tests []Test) {
	if len(tests) == 0 {
		c.Addf("tests", "has no test")
	}
	firstLines := map[string]int{}
	for i := range tests {
		at, name := testPath(i), tests[i].Name
		line, taken := firstLines[name]
		switch {
		case name == "":
			c.Addf(at+".name", "is empty")
		case taken:
			c.Addf(at+".name", "is also the name of the test at line %d", line)
		default:
			firstLines[name] = c.Line(at)
		}
		c.checkTest(i, &tests[i])
	}
}

func (c *checker) checkTest(index int, test *Test) {
	at := testPath(index)
	c.test = test
	c.calls = map[string]*Step{}
	c.subAgents = map[string]bool{}
	c.waited = 0
	c.checkKey(at+".key", &test.Key)
	if year := test.start().Year(); year < minYear || year > maxYear {
		c.Addf(at+".start", "must be in the years %d to %d", minYear, maxYear)
	}
	for i := range test.Steps {
		c.checkStep(stepPath(index, i), &test.Steps[i])
	}
	if !slices.ContainsFunc(test.Steps, func(step Step) bool { return step.action().asks() || step.Delegate != nil || step.action() == "" }) {
		c.Addf(at+".steps", "makes no call, so the test could never fail")
	}
}

func (c *checker) checkKey(at string, key *Key) {
	if !c.rules.Tenants[key.Tenant] {
		c.Addf(at+".tenant", "the policy has no tenant %q%s", key.Tenant, hint(key.Tenant, c.rules.Tenants))
	}
	c.checkRoleAndScopes(at, "key", key.Role, key.Scopes)
	if key.Person == nil {
		return
	}
	c.checkRoleAndScopes(at+".person", "person", key.Person.Role, key.Person.Scopes)
	if key.User == "" || key.Agent == "" {
		c.Addf(at+".person", "needs a key with a user, who is the person, and an agent, which acts for them")
	}
}

func (c *checker) checkRoleAndScopes(at, holder, role string, scopes []string) {
	switch {
	case role != "" && c.rules.Roles[role] == nil:
		c.Addf(at+".role", "the policy has no role %q%s", role, hint(role, c.rules.Roles))
	case role == "" && len(scopes) == 0:
		c.Addf(at+".role", "is required, unless the %s has scopes", holder)
	}
	for i, held := range scopes {
		if err := scope.Check(held); err != nil {
			c.Addf(fmt.Sprintf("%s.scopes[%d]", at, i), "%v", err)
		}
	}
}

// hint returns a suggestion to append to a message about a name that is not among the known ones, or "".
func hint[T any](name string, known map[string]T) string {
	return policyfile.Hint(name, slices.Sorted(maps.Keys(known)))
}

// start returns the time at which the test starts.
func (t *Test) start() time.Time {
	if t.Start == nil {
		return time.Date(2030, time.January, 1, 9, 0, 0, 0, time.UTC)
	}
	return time.Time(*t.Start)
}
