package server

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func statusCommand() *cobra.Command {
	var problems []error
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each service's instances, their lag, and failed deliveries",
		Long: `Show each service's instances, how far each has read the log, who is observed, and the deliveries that have
failed. The command fails if a part of Remit is down.`,
		// The problems are returned after the status has been printed.
		PostRunE: func(*cobra.Command, []string) error { return errors.Join(problems...) },
	}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Status, error) {
		status, err := remit.Status(ctx)
		if err != nil {
			return nil, err
		}
		for _, message := range status.Faults {
			problems = append(problems, errors.New(message))
		}
		return status, nil
	}, printStatus)
}

func printStatus(out *cmdutil.Output, status *api.Status) {
	out.Row("SERVICE", "ROLE", "INSTANCE", "HOST", "POSITION", "LAG", "VERSION")
	for _, instance := range status.Instances {
		out.Row(instance.Service, instance.Role, instance.ID, instance.Host, instance.Position, instance.Lag, instance.Version)
	}
	if projection := status.Projection; projection != nil {
		lag := max(projection.LogPosition, projection.Position) - projection.Position
		out.Row("ClickHouse", "", "", "", projection.Position, lag, "")
	}
	out.Linef("")
	for _, entry := range status.Observing {
		out.Linef("Observing is on for %s until %s: calls that the policy would deny or hold are allowed.",
			entry.Subject(), cmdutil.CellText(entry.Until))
	}
	if status.LogPosition > 0 {
		out.Linef("The log ends at position %d.", status.LogPosition)
	}
	if latest := status.ClockCorrections.Latest; latest != nil {
		out.Linef("Jumps of the clock: %d. The latest was from %s to %s, at position %d.",
			status.ClockCorrections.Total, latest.From.Format(time.RFC3339), latest.To.Format(time.RFC3339), latest.Position)
	}

	failed := status.FailedDeliveries
	if failed == nil {
		return
	}
	if failed.Total == 0 {
		out.Linef("No delivery has failed.")
		return
	}
	out.Linef("Failed deliveries: %d. The latest:", failed.Total)
	out.Row("TIME", "DESTINATION", "TOPIC", "TENANT", "CAUSE")
	for _, delivery := range failed.Latest {
		out.Row(delivery.FailedAt, delivery.Destination, delivery.Topic, delivery.Tenant, delivery.Cause)
	}
}

func healthCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "health",
		Short: "Check that one process is ready, as a container's health check",
		Long:  "Ask the process that runs with these settings whether it is ready, and fail if it is not. This needs monitor_listen.",
		Args:  cobra.NoArgs,
	}
	return cmdutil.WithSettings(command, func(ctx context.Context, settings *config.Settings, _ []string) error {
		return app.CheckHealth(ctx, settings)
	})
}
