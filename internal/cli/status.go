package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func statusCommand() *cobra.Command {
	var faults []string
	command := remote(&cobra.Command{Use: "status", Short: "Show who is active, how far each has read, and failed deliveries; it fails if something is down"},
		func(ctx context.Context, remit *client.Client, _ []string) (*api.Status, error) {
			status, err := remit.Status(ctx)
			if err == nil {
				faults = status.Faults
			}
			return status, err
		}, printStatus)
	command.PostRunE = func(*cobra.Command, []string) (err error) {
		for _, fault := range faults {
			err = errors.Join(err, errors.New(fault))
		}
		return err
	}
	return command
}

func printStatus(out *output, status *api.Status) {
	out.row("SERVICE", "ROLE", "INSTANCE", "HOST", "POSITION", "LAG", "VERSION")
	for _, instance := range status.Instances {
		out.row(instance.Service, instance.Role, instance.ID, instance.Host, instance.Position, instance.Lag, instance.Version)
	}
	if projection := status.Projection; projection != nil {
		out.row("ClickHouse", "", "", "", projection.Position, max(projection.LogPosition, projection.Position)-projection.Position, "")
	}
	if out.linef(""); status.LogPosition > 0 {
		out.linef("The log ends at position %d.", status.LogPosition)
	}
	if latest := status.ClockCorrections.Latest; latest != nil {
		out.linef("Jumps of the clock: %d. The latest was from %s to %s, at position %d.",
			status.ClockCorrections.Total, latest.From.Format(time.RFC3339), latest.To.Format(time.RFC3339), latest.Position)
	}
	switch failed := status.FailedDeliveries; {
	case failed == nil:
	case failed.Total == 0:
		out.linef("No delivery has failed.")
	default:
		out.linef("Failed deliveries: %d. The latest:", failed.Total)
		out.row("TIME", "DESTINATION", "TOPIC", "TENANT", "CAUSE")
		for _, delivery := range failed.Latest {
			out.row(delivery.FailedAt, delivery.Destination, delivery.Topic, delivery.Tenant, delivery.Cause)
		}
	}
}
