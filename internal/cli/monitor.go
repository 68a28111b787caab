package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
)

func healthCommand() *cobra.Command {
	return withSettings(&cobra.Command{
		Use: "health", Short: "Fail unless the process with these settings is ready, as a container's health check", Args: cobra.NoArgs,
	}, func(ctx context.Context, p *config.Settings, _ []string) error {
		return app.CheckHealth(ctx, p)
	})
}
