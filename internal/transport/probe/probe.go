// Package probe runs the checks of `remit doctor`. Each service writes the checks of what it alone uses, and this package
// has what they share: results and running checks in parallel (probe.go), and requests to upstreams (http.go).
//
// A check must be free and harmless. It sends a credential only where a real call would, contacts no upstream whose
// credential is not set, and repeats nothing that could hold a secret, such as a response's body or a URL's path.
package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const (
	// Timeout limits one check.
	//remit:limit Requests | duration | The time that one check of `remit doctor` takes | The check fails
	Timeout = 15 * time.Second
	// startTimeout is how long checks are started for. With Timeout, it ends a service's checks before its command does.
	//remit:limit Requests | duration | The time in which a service starts the checks of `remit doctor` | The rest are warnings
	startTimeout = 40 * time.Second
	// maxParallel limits the checks that one service runs at once.
	maxParallel = 16
)

// Need is what a key needs to run the checks, which use the server's credentials and show the policy's addresses.
var Need = catalog.Need{Scope: scope.AdminPolicy, Global: true}

// The groups of findings.
const (
	Remit     = "Remit"
	Machine   = "Machine"
	Clock     = "Clock"
	Policy    = "Policy"
	Identity  = "Identity providers"
	Models    = "Models"
	MCP       = "MCP servers"
	APIs      = "Internal APIs"
	Approvals = "Approvals"
	Slack     = "Slack"
	Webhooks  = "Webhooks"
	Rails     = "Rails"
)

var groups = []string{Remit, Machine, Clock, Policy, Identity, Models, MCP, APIs, Approvals, Slack, Webhooks, Rails}

// Sort puts findings in the order of their groups, keeps their order within a group, and drops repeats of one name's
// finding about the clock, which every request to a host gives.
func Sort(findings []api.SetupFinding) []api.SetupFinding {
	slices.SortStableFunc(findings, func(a, b api.SetupFinding) int { return slices.Index(groups, a.Group) - slices.Index(groups, b.Group) })
	seen := map[string]bool{}
	return slices.DeleteFunc(findings, func(finding api.SetupFinding) bool {
		if finding.Group != Clock {
			return false
		}
		isRepeat := seen[finding.Name]
		seen[finding.Name] = true
		return isRepeat
	})
}

// Result is how a check came out.
type Result struct {
	Status       api.SetupStatus
	Message, Fix string
	// clock is what an upstream's Date header showed, if the check saw one.
	clock []api.SetupFinding
}

func result(status api.SetupStatus, format string, args []any) Result {
	return Result{Status: status, Message: fmt.Sprintf(format, args...)}
}

// OK returns a result with the status api.SetupOK. Skipped, Warning and Failure do the same for theirs.
func OK(format string, args ...any) Result      { return result(api.SetupOK, format, args) }
func Skipped(format string, args ...any) Result { return result(api.SetupSkipped, format, args) }
func Warning(format string, args ...any) Result { return result(api.SetupWarning, format, args) }
func Failure(format string, args ...any) Result { return result(api.SetupFailure, format, args) }

// WithFix returns the result with advice on what to do.
func (r Result) WithFix(format string, args ...any) Result {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// Of returns the result as a finding about a thing.
func (r Result) Of(group, name string) api.SetupFinding {
	return api.SetupFinding{Group: group, Name: name, Status: r.Status, Message: strings.ToValidUTF8(r.Message, "\uFFFD"), Fix: r.Fix}
}

// Unset returns the failure for a credential's variable that a service does not have.
func Unset(variable, service string) Result {
	return Failure("%s is not set.", variable).
		WithFix("Set %s where Remit's %s service runs, or %[1]s_FILE to the path of a file with it, and restart it.", variable, service)
}

// List joins the first few names, and counts the rest.
func List(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Check is one thing to check. Run must return soon after its context ends.
type Check struct {
	Group, Name string
	Run         func(context.Context) Result
}

// Known returns a check whose result is known without running anything.
func Known(group, name string, known Result) Check {
	return Check{Group: group, Name: name, Run: func(context.Context) Result { return known }}
}

// Run runs checks in parallel, each within Timeout, and returns their findings in the same order.
func Run(ctx context.Context, checks []Check) []api.SetupFinding {
	starting, stop := context.WithTimeout(ctx, startTimeout)
	defer stop()
	results := make([]Result, len(checks))
	slots := make(chan struct{}, maxParallel)
	var running sync.WaitGroup
	for i, check := range checks {
		select {
		case slots <- struct{}{}:
			running.Go(func() {
				defer func() { <-slots }()
				limited, cancel := context.WithTimeout(ctx, Timeout)
				defer cancel()
				results[i] = check.Run(limited)
			})
		case <-starting.Done():
			results[i] = Warning("There was no time to check it.").WithFix("Fix the upstreams that do not answer, and run remit doctor again.")
		}
	}
	running.Wait()

	var findings []api.SetupFinding
	for i, check := range checks {
		findings = append(findings, results[i].Of(check.Group, check.Name))
		findings = append(findings, results[i].clock...)
	}
	return findings
}
