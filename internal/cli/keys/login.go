package keys

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/login"
)

func loginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "login",
		Short: "Sign in through your company's identity provider",
		Long: `Sign in to the Remit at REMIT_URL with a browser. Other commands then need no key, and renew the login by themselves.

If this machine has no browser, as over SSH, open the printed address on any other, and paste back the address that
you are sent on to.`,
		Args: cobra.NoArgs,
	}
	noBrowser := command.Flags().Bool("no-browser", false, "do not open a browser, and read the address that ends the sign-in from standard input")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if _, isLocal := cmdutil.LoopbackHost(cmdutil.URL()); !isLocal && !strings.HasPrefix(cmdutil.URL(), "https://") {
			return errors.New("REMIT_URL must start with https://, unless Remit is on this machine")
		}
		stderr := command.ErrOrStderr()
		restoreTerminal := func() {}
		isRenewable, err := cmdutil.Login().LogIn(command.Context(), login.Prompt{
			Show: func(address string) io.Reader {
				// The terminal is read only if need be, because that would stop a command in the background.
				if showSignIn(stderr, address, !*noBrowser) {
					return nil
				}
				restoreTerminal = allowLongLines()
				return os.Stdin
			},
			Misread: func() {
				fmt.Fprintln(stderr, "That is not the whole address. It starts with http://127.0.0.1, and has code= and state= in it.")
			},
		})
		restoreTerminal()
		if err != nil {
			return err
		}
		if !isRenewable {
			fmt.Fprintln(stderr, "The identity provider gave no refresh token, so this login ends when its first secret expires.")
		}
		if variable := cmdutil.CredentialVariable(); variable != "" {
			fmt.Fprintf(stderr, "%s is set, and other commands use it before the login. Unset it to use the login.\n", variable)
		}
		own, err := cmdutil.LoginClient().OwnKey(command.Context())
		if err != nil {
			return err
		}
		return cmdutil.Show(command, own, func(out *cmdutil.Output) { out.Linef("You are logged in to %s as %s.", cmdutil.URL(), own.User) })
	}
	return command
}

// showSignIn prints the address, and reports whether it has also opened it in a browser.
func showSignIn(stderr io.Writer, address string, mayOpen bool) bool {
	fmt.Fprintf(stderr, "Sign in at this address:\n\n  %s\n\n", address)
	if mayOpen && openBrowser(address) {
		fmt.Fprintln(stderr, "Waiting for your browser. If it is on another machine, start again with --no-browser.")
		return true
	}
	fmt.Fprintln(stderr, "If your browser is on another machine, it ends on a page at http://127.0.0.1 that does not load. Paste that address here:")
	return false
}

// allowLongLines turns off the terminal's line editing, which would cut a pasted address at 1,024 bytes on macOS and at
// 4,096 on Linux. It does nothing if standard input is no terminal.
func allowLongLines() (restore func()) {
	stty := func(args ...string) (string, error) {
		command := exec.Command("stty", args...)
		command.Stdin = os.Stdin
		output, err := command.Output()
		return strings.TrimSpace(string(output)), err
	}
	saved, err := stty("-g")
	if err != nil {
		return func() {}
	}
	_, _ = stty("-icanon", "min", "1")
	return func() { _, _ = stty(saved) }
}

// openBrowser reports whether it has started the program in BROWSER, or else the desktop's own.
func openBrowser(address string) bool {
	program := os.Getenv("BROWSER")
	switch {
	case program != "":
	case runtime.GOOS == "darwin" && os.Getenv("SSH_CONNECTION") == "":
		program = "open"
	case runtime.GOOS != "darwin" && os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		program = "xdg-open"
	default:
		return false
	}
	// It is not waited for, because it may be the browser itself.
	return exec.Command(program, address).Start() == nil //nolint:gosec // the program is the user's own choice
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "End your login, at the server and on this machine",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			current, message := cmdutil.Login(), "You were not logged in to %s."
			existed := current.Exists()
			if existed {
				if err := current.LogOut(command.Context()); err != nil {
					return err
				}
				message = "You are logged out of %s."
			}
			return cmdutil.Show(command, map[string]bool{"logged_out": existed}, func(out *cmdutil.Output) { out.Linef(message, current.URL) })
		},
	}
}

func whoamiCommand() *cobra.Command {
	command := &cobra.Command{Use: "whoami", Short: "Show whom Remit takes you for, and what you may do"}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Key, error) {
		return remit.OwnKey(ctx)
	}, printOwnKey)
}

func printOwnKey(out *cmdutil.Output, own *api.Key) {
	source := cmdutil.CredentialVariable()
	switch {
	case source != "":
	case cmdutil.Login().Exists():
		source = "remit login"
	default:
		source = "the root key in the data folder"
	}
	describe := func(subject api.Subject) string {
		if subject.ID == "" {
			return ""
		}
		return subject.ID + " at " + subject.Issuer
	}
	for _, row := range [][2]string{
		{"server", cmdutil.URL()}, {"from", source}, {"key_id", own.KeyID},
		{"user", own.User}, {"agent", own.Agent}, {"service_account", own.ServiceAccount},
		{"person", describe(own.Identity.Person)}, {"workload", describe(own.Identity.Workload)},
		{"groups", cmdutil.CellText(own.Identity.Groups)}, {"tenant", own.Tenant}, {"role", own.Role},
		{"scopes", cmdutil.CellText(own.Scopes)}, {"expires", cmdutil.CellText(own.ExpiresAt)},
	} {
		if row[1] != "" {
			out.Row(row[0], row[1])
		}
	}
}

func printCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "print",
		Short: "Print a current secret of your login or token",
		Long: `Print a current secret of your login, or of the token that REMIT_TOKEN_FILE or REMIT_GITHUB_AUDIENCE names.
It expires within minutes, and can do all that you can. To give an agent a key, use "remit exec".`,
		Example: `  curl -H "Authorization: Bearer $(remit key print)" $REMIT_URL/v1/me`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			remit, err := cmdutil.ConnectWithoutRootKey()
			if err != nil {
				return err
			}
			secret, err := remit.CurrentSecret(command.Context())
			if err != nil {
				return err
			}
			return cmdutil.Show(command, map[string]string{"secret": secret}, func(out *cmdutil.Output) { out.Linef("%s", secret) })
		},
	}
}
