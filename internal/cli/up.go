package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func upCommand() *cobra.Command {
	return withSettings(&cobra.Command{Use: "up", Short: "Run Remit: every service, NATS and ClickHouse", Args: cobra.NoArgs},
		func(ctx context.Context, p *process, _ []string) error {
			if err := createIgnoredFolder(p.Data); err != nil {
				return err
			}
			if err := p.openDataFolder(); err != nil {
				return err
			}
			if err := adoptProviderKeys(); err != nil {
				return err
			}
			return p.run(ctx, cluster.Services())
		})
}

// createIgnoredFolder keeps a new data folder out of git, since it is often made inside a project. It leaves an existing one as it is.
func createIgnoredFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(path, ".gitignore"), []byte("*\n"), 0o600)
}

// adoptProviderKeys takes the SDKs' usual variables for the credentials anthropic and openai, unless those are set.
// It leaves a key alone that is meant for another address, or is one of Remit's own.
func adoptProviderKeys() error {
	for _, provider := range []string{"ANTHROPIC", "OPENAI"} {
		credential, source := policy.SecretVariable(provider, ""), provider+"_API_KEY"
		key := getenv(source)
		_, isSet := os.LookupEnv(credential)
		if isSet || key == "" || getenv(provider+"_BASE_URL") != "" || strings.HasPrefix(key, api.SecretPrefix) {
			continue
		}
		if err := os.Setenv(credential, key); err != nil {
			return err
		}
		slog.Info("a provider's key is taken as a credential", "credential", strings.ToLower(provider), "from", source)
	}
	return nil
}

func serveCommand() *cobra.Command {
	var names []string
	for _, name := range cluster.Services() {
		names = append(names, string(name))
	}
	choices := strings.Join(slices.Sorted(slices.Values(names)), ", ")
	return withSettings(&cobra.Command{
		Use: "serve SERVICE", Short: "Run one service against outside NATS and ClickHouse", ValidArgs: names,
		Long: "Run one of " + choices + ".\nA second instance stands by and takes over by itself; gateways and consoles all serve at once.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(names, args[0]) {
				return fmt.Errorf("name one service: %s", choices)
			}
			return nil
		},
	}, func(ctx context.Context, p *process, args []string) (err error) {
		if p.only, p.waitsForNATS = events.Service(args[0]), true; p.only == cluster.Console && p.GatewayURL == "" {
			return errors.New("a console by itself needs the setting gateway_url")
		} else if p.only != cluster.Console && p.NATSURL == "" {
			return errors.New("a service by itself needs the setting nats_url")
		}
		if err := p.readOwnKeys(); err != nil {
			return err
		}
		return p.run(ctx, []events.Service{p.only})
	})
}
