package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/codingagent"
)

const defaultURL = "http://127.0.0.1:7420"

func remitURL() string { return strings.TrimRight(cmp.Or(os.Getenv("REMIT_URL"), defaultURL), "/") }

// trusted holds the authority in REMIT_TLS_CA, or is nil for the system's.
var trusted *x509.CertPool

func trust(web *http.Client) {
	if transport, ok := web.Transport.(*http.Transport); ok && trusted != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}
	}
}

func newClient(secret string) *client.Client {
	remit := client.New(remitURL(), secret)
	trust(remit.HTTP)
	return remit
}

func anonymous() *client.Client { return newClient("") }

func connect() (*client.Client, error) {
	switch secret, isSet := os.LookupEnv("REMIT_KEY"); {
	case secret != "":
		return newClient(secret), nil
	case isSet: // a script that has lost a weaker key must not go on with the root key
		return nil, errors.New("REMIT_KEY is empty; set it to your key")
	}
	secret, err := localRootKey()
	if err != nil {
		return nil, fmt.Errorf("REMIT_KEY is not set, and %w; set it to your key, or to the root key in the data folder's admin.key", err)
	}
	return newClient(secret), nil
}

// localRootKey reads the root key from where `remit up` would keep it. It is never given for a Remit on another machine.
func localRootKey() (string, error) {
	if _, local := codingagent.LoopbackHost(remitURL()); !local {
		return "", errors.New("REMIT_URL is not on this machine")
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	settings, err := config.Load(flags)
	if err != nil {
		return "", err
	}
	secret, err := os.ReadFile(settings.RootKeyFile)
	if err != nil {
		return "", fmt.Errorf("%s cannot be read", settings.RootKeyFile)
	}
	return string(secret), nil
}

// remote makes a command of one question to Remit and one way to print its answer.
func remote[Answer any](
	command *cobra.Command, ask func(context.Context, *client.Client, []string) (*Answer, error), table func(*output, *Answer),
) *cobra.Command {
	if command.Args == nil {
		command.Args = cobra.NoArgs
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		remit, err := connect()
		if err != nil {
			return err
		}
		answer, err := ask(command.Context(), remit, args)
		if err != nil {
			return err
		}
		return show(command, answer, func(out *output) { table(out, answer) })
	}
	return command
}

// list makes a command that prints a list: all of it, or the first --limit items.
func list[Item any](
	command *cobra.Command, defaultLimit int, empty string,
	fetch func(context.Context, *client.Client, []string, client.Page) (*api.List[Item], error), table func(*output, []Item),
) *cobra.Command {
	var first client.Page
	command.Flags().StringVar(&first.Tenant, "tenant", "", "only this tenant")
	command.Flags().IntVar(&first.Limit, "limit", defaultLimit, "most rows to show, or 0 for all")
	return remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.List[Item], error) {
		return gather(first, func(page client.Page) (*api.List[Item], error) { return fetch(ctx, remit, args, page) })
	}, func(out *output, all *api.List[Item]) {
		if len(all.Items) == 0 {
			out.linef("%s", empty)
			return
		}
		table(out, all.Items)
		if all.NextCursor != nil {
			out.linef("There are more; --limit 0 shows all.")
		}
	})
}

// gather follows cursors until it has first.Limit items or, if that is 0, all.
func gather[Item any](first client.Page, fetch func(client.Page) (*api.List[Item], error)) (*api.List[Item], error) {
	all := new(api.List[Item])
	for page := first; ; page.Cursor = *all.NextCursor {
		page.Limit = min(cmp.Or(first.Limit, len(all.Items)+api.MaxPageSize)-len(all.Items), api.MaxPageSize)
		next, err := fetch(page)
		if err != nil {
			return nil, err
		}
		all.Items, all.NextCursor = append(all.Items, next.Items...), next.NextCursor
		if all.NextCursor == nil || len(all.Items) == first.Limit {
			return all, nil
		}
	}
}

// filtered makes a command that lists what belongs to tasks.
func filtered[Item any](
	short, status, statuses, empty string,
	fetch func(*client.Client, context.Context, client.Filter, client.Page) (*api.List[Item], error), table func(*output, []Item),
) *cobra.Command {
	var filter client.Filter
	command := &cobra.Command{Use: "list", Short: short}
	command.Flags().StringVar(&filter.TaskID, "task-id", "", "only this task")
	command.Flags().StringVar(&filter.Status, "status", status, statuses+", or all")
	aliases(command.Flags(), map[string]string{"task": "task-id"})
	return list(command, api.DefaultPageSize, empty, func(ctx context.Context, remit *client.Client, _ []string, page client.Page) (*api.List[Item], error) {
		return fetch(remit, ctx, client.Filter{TaskID: filter.TaskID, Status: statusFilter(filter.Status)}, page)
	}, table)
}
