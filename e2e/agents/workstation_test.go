package agents_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func projectHas(w *testkit.Workstation, name string) bool {
	_, err := os.Stat(filepath.Join(w.Project, name))
	return err == nil
}

// runInProject runs a command in the project folder, and returns its output and exit code.
func runInProject(w *testkit.Workstation, env []string, program string, args ...string) (output string, exitCode int) {
	ctx, cancel := context.WithTimeout(w.T.Context(), 4*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = w.Project
	command.Env = slices.Concat(env, w.AgentEnv)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	printed, _ := command.CombinedOutput()
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.T.Logf("%s printed:\n%s", w.Agent.Name, printed)
		}
	})
	return string(printed), command.ProcessState.ExitCode()
}

// execAgent gives the agent a prompt through `remit exec`, as a user who has a provider's key and has set no key of Remit's.
func execAgent(w *testkit.Workstation, prompt string, flags ...string) (output string, exitCode int) {
	args := slices.Concat([]string{"exec"}, flags, []string{"--", w.Agent.Name}, w.Agent.Start)
	return runInProject(w, []string{"REMIT_DATA=" + w.Data, w.Agent.API + "_API_KEY=" + fakes.ProviderKey},
		testkit.Binary, append(args, prompt)...)
}

// decideApprovals votes on each pending approval with the root key until the test ends. It casts the vote that a word
// of the summary maps to, and otherwise denies.
func decideApprovals(w *testkit.Workstation, decisions map[string]api.ApprovalDecision) {
	for ctx := w.T.Context(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		pending, err := w.Root().Approvals(ctx, api.ApprovalPending, client.Page{})
		if err != nil {
			return
		}
		for _, approval := range pending.Items {
			decision := testkit.Deny
			for word, given := range decisions {
				if strings.Contains(approval.Summary, " "+word+" ") {
					decision = given
				}
			}
			decision.ArgumentsSHA256 = approval.ArgumentsSHA256
			_, _ = w.Root().DecideApproval(ctx, approval.ApprovalID, decision) // a failure shows in what the agent was able to do
		}
	}
}

// onlyRun checks that Remit has exactly one run, and returns its trail.
func onlyRun(w *testkit.Workstation) *api.Trail {
	w.T.Helper()
	runs := testbed.Must(w.Root().Runs(w.T.Context(), false, client.Page{})).Items
	if len(runs) != 1 {
		w.T.Fatalf("there are %d runs: %+v", len(runs), runs)
	}
	return testbed.Must(w.Root().Run(w.T.Context(), runs[0].RunID, client.Page{Limit: api.MaxPageSize}))
}

// toolCalls describes a run's calls of tools, one on a line. It leaves out Claude Code's loading of a tool's definition.
func toolCalls(trail *api.Trail) string {
	var lines []string
	for _, call := range trail.Calls {
		if call.Tool != "" && call.Tool != "claude.ToolSearch" {
			lines = append(lines,
				strings.Join(strings.Fields(fmt.Sprint(call.Tool, " ", call.Outcome,
					" ", call.Reason, " ", strings.Join(call.ApprovedBy, ","))), " "))
		}
	}
	return strings.Join(lines, "\n")
}

func refusedModelCalls(trail *api.Trail) (limits []string) {
	for _, call := range trail.Calls {
		if call.Tool == "" && call.Decision != api.Allow {
			limits = append(limits, string(call.Reason)+" "+call.Limit)
		}
	}
	return limits
}
