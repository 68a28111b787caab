package cli

import (
	"cmp"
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

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/codingagent"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

const (
	// defaultExecTTL covers a long day's work, and bounds a key that could not be revoked.
	defaultExecTTL = "24h"
	// execStepTimeout bounds each step before and after the command.
	execStepTimeout = 15 * time.Second
	// settleTimeout is how long the calls that were under way at the command's end are waited for.
	settleTimeout = 3 * time.Second
)

func execCommand() *cobra.Command {
	var request api.KeyRequest
	command := &cobra.Command{
		Use: "exec [flags] -- COMMAND [ARGUMENT...]", Short: "Run a coding agent, or any program, as one run under Remit",
		Long: "Run a command with a new key that is bound to one new run. At its end, print the run's cost and revoke the key.\n\n" +
			"claude, codex and opencode get their models, MCP and hooks pointed at Remit. Any other program gets the variables of\n" +
			"OpenAI's and Anthropic's SDKs, and REMIT_URL, REMIT_KEY and REMIT_RUN_ID. It gets neither your key nor a provider's.",
		Example: "  remit exec -- claude\n  remit exec --tenant acme --role support-bot -- python agent.py",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a command, as in: remit exec -- claude")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			return runUnderRemit(context.WithoutCancel(command.Context()), request, args, command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&request.Tenant, "tenant", "", "the run's tenant, if not your key's or the policy's first")
	flags.StringVar(&request.Role, "role", "coding-agent", "a role of the policy")
	flags.StringVar(&request.TTL, "ttl", "", "how long the key may last, if not "+defaultExecTTL)
	return command
}

// runUnderRemit revokes the key however the command ends. Its notes go to a stream other than the command's output.
func runUnderRemit(ctx context.Context, request api.KeyRequest, command []string, notes io.Writer) (err error) {
	if _, err := exec.LookPath(command[0]); err != nil {
		return &exitError{code: 127, cause: err}
	}
	operator, err := connect()
	if err != nil {
		return err
	}
	// From here on, a signal must not end this process before it has revoked the key.
	signals := make(chan os.Signal, len(endingSignals))
	signal.Notify(signals, endingSignals...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	request.RunID, request.Agent = ident.NewAt("run_", time.Now()), codingagent.Name(command[0])
	key, err := createRunKey(ctx, operator, request)
	if err != nil {
		return err
	}
	defer func() { revokeRunKey(ctx, operator, key, notes) }()

	folder, err := os.MkdirTemp("", "remit-exec-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	launch, err := prepareLaunch(ctx, key, command, folder)
	if err != nil {
		return err
	}
	notef(notes, "Run %s, as %s in %s. Calls that need a person wait at %s", key.RunID, key.Role, key.Tenant, localRemit().ApprovalsURL())
	ended := runChild(launch, signals)
	printRunCost(ctx, key, notes)
	return ended
}

func notef(notes io.Writer, format string, args ...any) {
	fmt.Fprintln(notes, "remit:", preview.Line(fmt.Sprintf(format, args...)))
}

// createRunKey makes the key for the operator's own user, who can then confirm its calls as their requester.
func createRunKey(ctx context.Context, operator *client.Client, request api.KeyRequest) (*api.NewKey, error) {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	own, err := operator.OwnKey(ctx)
	if err != nil {
		return nil, err
	}
	request.User, request.Tenant = own.User, cmp.Or(request.Tenant, own.Tenant)
	if request.Tenant == "" {
		if request.Tenant, err = firstTenant(ctx, operator); err != nil {
			return nil, err
		}
	}
	if request.TTL != "" {
		return operator.CreateKey(ctx, request)
	}
	request.TTL = defaultExecTTL
	key, err := operator.CreateKey(ctx, request)
	if hasCode(err, api.CodeInvalid) || hasCode(err, api.CodeForbidden) {
		// The role or the operator's key may allow less. Without a ttl the key gets that, and any other fault is repeated.
		request.TTL = ""
		return operator.CreateKey(ctx, request)
	}
	return key, err
}

func hasCode(err error, code api.Code) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Code == code
}

func firstTenant(ctx context.Context, operator *client.Client) (string, error) {
	current, err := operator.Policy(ctx)
	if hasCode(err, api.CodeForbidden) {
		return "", errors.New("your key has no tenant; name one with --tenant")
	} else if err != nil {
		return "", err
	}
	var document policy.Document
	if err := json.Unmarshal(current.Policy, &document); err != nil {
		return "", err
	}
	if len(document.Tenants) == 0 {
		return "", errors.New("the policy has no tenant yet; run `remit init`, and then `remit apply`")
	}
	return document.Tenants[0].TenantID, nil
}

func prepareLaunch(ctx context.Context, key *api.NewKey, command []string, folder string) (*codingagent.Launch, error) {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	session := &codingagent.Session{Remit: localRemit(), Key: key.Secret, RunID: key.RunID, Folder: folder}
	for _, modelAPI := range []string{"anthropic", "openai"} {
		models, err := newClient(key.Secret).Models(ctx, modelAPI)
		if err != nil {
			return nil, err
		}
		if len(models) > 0 {
			session.APIs = append(session.APIs, modelAPI)
		}
	}
	launch, err := session.Launch(ctx, command, os.Environ())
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

// printRunCost asks with the run's own key, since the operator's may lack admin:audit.
func printRunCost(ctx context.Context, key *api.NewKey, notes io.Writer) {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	agent, settled := newClient(key.Secret), time.Now().Add(settleTimeout)
	run, err := agent.Run(ctx, key.RunID, client.Page{Limit: 1})
	for err == nil && run.HeldUSD > 0 && time.Now().Before(settled) {
		time.Sleep(100 * time.Millisecond)
		run, err = agent.Run(ctx, key.RunID, client.Page{Limit: 1})
	}
	switch {
	case hasCode(err, api.CodeNotFound):
		notef(notes, "The command made no call through Remit.")
		return
	case err != nil:
		notef(notes, "The run's cost could not be read: %v", err)
	default:
		notef(notes, "%s", describeTotals(&run.Run))
	}
	notef(notes, "%s/console/run?%s", remitURL(), url.Values{"id": {key.RunID}, "tenant": {key.Tenant}}.Encode())
}

func revokeRunKey(ctx context.Context, operator *client.Client, key *api.NewKey, notes io.Writer) {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	if _, err := operator.RevokeKey(ctx, key.KeyID); err != nil {
		notef(notes, "The run's key is good until %s, because it could not be revoked (%v). Run: remit key revoke %s", cellText(key.ExpiresAt), err, key.KeyID)
	}
}
