package agents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/agents/codingagent"
	"github.com/remit-gateway/remit/internal/cli/audit"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

const (
	// execStepTimeout limits each step before and after the child runs, such as creating the key.
	execStepTimeout = 15 * time.Second
	// settleTimeout is how long the run's cost waits for calls that were still open when the child ended.
	settleTimeout = 3 * time.Second
	// settlePollInterval is how often the run is read during that time.
	settlePollInterval = 100 * time.Millisecond
)

func execCommand() *cobra.Command {
	var (
		request runRequest
		maxCost maxCostFlag
	)
	command := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a coding agent, or any program, as one run under Remit",
		Long: `Run a command with a new key that is bound to one new run. When it ends, print the run's cost and revoke the key.

For claude, codex and opencode, this points model calls, MCP and hooks at Remit. Any other program gets the variables
that OpenAI's and Anthropic's SDKs read, and REMIT_URL, REMIT_KEY and REMIT_RUN_ID. The command never gets your own key,
or a provider's.

With a login or a token, the run has your own tenant and role, without any operator's scope. Its key lasts for as long
as this command can renew yours.

With --max-cost, a call of a model or a tool is denied if it could take the run's cost above that many dollars.`,
		Example: "  remit exec -- claude\n  remit exec --max-cost 5 -- claude\n  remit exec --tenant acme --role support-bot -- python agent.py",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a command, as in: remit exec -- claude")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			request.maxCost, request.namesRole = maxCost.amount, command.Flags().Changed("role")
			// A signal cancels the command's context. It is meant for the child, and must not cancel the revocation.
			return runUnderRemit(context.WithoutCancel(command.Context()), request, args, command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false) // flags after COMMAND are its own
	flags.StringVar(&request.Tenant, "tenant", "", "tenant of the run; the default is your key's, or else the first in the policy")
	flags.StringVar(&request.Role, "role", "coding-agent", "role in the policy that the run's key gets")
	flags.StringVar(&request.TTL, "ttl", "", "how long the run's key is valid (default "+defaultRunKeyTTL+")")
	flags.Var(&maxCost, "max-cost", "the most that the run may cost, in dollars, such as 5 or 0.50")
	return command
}

// runUnderRemit runs a command line with a new key, and revokes that key however the child ends. It writes its own
// messages to stderr, so that they do not mix with the child's output.
func runUnderRemit(ctx context.Context, request runRequest, commandLine []string, stderr io.Writer) error {
	if _, err := exec.LookPath(commandLine[0]); err != nil {
		return &cmdutil.ExitError{Code: exitNotFound, Cause: err}
	}
	operator, err := cmdutil.Connect()
	if err != nil {
		return err
	}
	// From here on, neither a signal nor a closed pipe may end this process before it has revoked the key.
	signals := make(chan os.Signal, len(forwardedSignals))
	signal.Notify(signals, forwardedSignals...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	request.RunID = ident.NewAt("run_", time.Now())
	request.Agent = codingagent.Name(commandLine[0])
	started, err := startRunKey(ctx, operator, request, stderr)
	if err != nil {
		return err
	}
	defer started.end()
	key, capNote := started.NewKey, ""
	if request.maxCost != nil {
		capNote = ", capped at " + request.maxCost.Dollars()
	}

	folder, err := os.MkdirTemp("", "remit-exec-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	launch, err := prepareLaunch(ctx, key, commandLine, folder)
	if err != nil {
		return err
	}
	notef(stderr, "Run %s, as %s in %s%s. Calls that need a person wait at %s",
		key.RunID, key.Role, key.Tenant, capNote, localRemit().ApprovalsURL())
	err = runChild(launch, signals)
	trail := printRunCost(ctx, key, stderr)
	if request.maxCost != nil {
		printCapUse(ctx, key, trail, stderr)
	}
	return err
}

// notef prints one line that is marked as Remit's own.
func notef(stderr io.Writer, format string, args ...any) {
	fmt.Fprintln(stderr, "remit:", preview.Line(fmt.Sprintf(format, args...)))
}

// prepareLaunch works out the child's arguments and environment, and writes the files that it needs into the folder.
func prepareLaunch(ctx context.Context, key *api.NewKey, commandLine []string, folder string) (*codingagent.Launch, error) {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	session := &codingagent.Session{Remit: localRemit(), Key: key.Secret, RunID: key.RunID, Folder: folder}
	for _, modelAPI := range []string{"anthropic", "openai"} {
		models, err := cmdutil.NewClient(key.Secret).Models(ctx, modelAPI)
		if err != nil {
			return nil, err
		}
		if len(models) > 0 {
			session.APIs = append(session.APIs, modelAPI)
		}
	}
	launch, err := session.Launch(ctx, commandLine, os.Environ())
	if err != nil {
		return nil, err
	}
	for path, text := range launch.Files {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return launch, nil
}

// printRunCost prints the run's totals and a link to it in the console. It asks with the run's own key, because the
// operator's key may lack the scope admin:audit. It returns the run's trail, or nil if that could not be read.
func printRunCost(ctx context.Context, key *api.NewKey, stderr io.Writer) *api.Trail {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	agent := cmdutil.NewClient(key.Secret)
	deadline := time.Now().Add(settleTimeout)
	run, err := agent.Run(ctx, key.RunID, client.Page{Limit: 1})
	for err == nil && run.HeldUSD > 0 && time.Now().Before(deadline) {
		time.Sleep(settlePollInterval)
		run, err = agent.Run(ctx, key.RunID, client.Page{Limit: 1})
	}
	switch {
	case hasCode(err, api.CodeNotFound):
		notef(stderr, "The command made no call through Remit.")
		return new(api.Trail)
	case err != nil:
		notef(stderr, "The run's cost could not be read: %v", err)
	default:
		notef(stderr, "%s", audit.DescribeTotals(&run.Run))
	}
	notef(stderr, "%s/console/run?%s", cmdutil.URL(), url.Values{"id": {key.RunID}, "tenant": {key.Tenant}}.Encode())
	return run
}
