package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func replayCommand() *cobra.Command {
	command := &cobra.Command{Use: "replay -f FILE", Short: "Show which past decisions a policy would change, without applying it"}
	path := command.Flags().StringP("file", "f", "", "the policy, as YAML or JSON, or - for standard input")
	span, bar := spanFlags(command, "the start of the log"), newProgressBar(command)
	cobra.CheckErr(command.MarkFlagRequired("file"))
	return remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Replay, error) {
		file, err := readInput(command, *path)
		if err != nil {
			return nil, err
		}
		defer bar.clear()
		return remit.Replay(ctx, file, *span, bar.counting("replaying"))
	}, printReplay)
}

func printReplay(out *output, replay *api.Replay) {
	if len(replay.Changes) > 0 {
		out.row("CALLS", "TENANT", "CALL", "WAS", "WOULD BE", "FIRST AT", "RUN", "INTENT")
	}
	for _, change := range replay.Changes {
		first := change.Examples[0]
		out.row(change.Calls, change.Tenant, change.Call, describeRuling(change.Was), describeRuling(change.WouldBe), first.Time, first.RunID, first.IntentID)
	}
	out.linef("Of %d decisions, %d would change, and %d are unknown.", replay.Decisions, replay.Changed, replay.Unknown)
	if replay.Unknown > 0 {
		out.linef("A new rule needs their arguments, which were not kept, or which this key may not read.")
	}
}

func describeRuling(ruling api.Ruling) string {
	if ruling.Reduced {
		return "allow, lowered"
	}
	return strings.TrimSpace(string(ruling.Decision) + " " + string(ruling.Reason) + " " + ruling.Limit)
}
