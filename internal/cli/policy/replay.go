package policy

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

func replayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay -f PATH...",
		Short: "Show which past decisions a policy would change, without applying it",
	}
	paths := cmdutil.AddPolicyFlag(command, "")
	cobra.CheckErr(command.MarkFlagRequired("file"))
	span := cmdutil.SpanFlags(command, "the start of the log")
	bar := cmdutil.NewProgressBar(command)
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Replay, error) {
		files, err := paths.Load(args...)
		if err != nil {
			return nil, err
		}
		defer bar.Clear()
		return remit.ReplayFiles(ctx, files.Policy, *span, bar.Callback("replaying"))
	}, printReplay)
}

func printReplay(out *cmdutil.Output, replay *api.Replay) {
	if len(replay.Changes) > 0 {
		out.Row("CALLS", "TENANT", "CALL", "WAS", "WOULD BE", "FIRST AT", "RUN", "INTENT")
	}
	for _, change := range replay.Changes {
		first := change.Examples[0]
		out.Row(change.Calls, change.Tenant, change.Call, describeRuling(change.Was), describeRuling(change.WouldBe),
			first.Time, first.RunID, first.IntentID)
	}
	verb := "are"
	if replay.Unknown == 1 {
		verb = "is"
	}
	out.Linef("Of %s, %d would change, and %d %s unknown.",
		preview.Count(replay.Decisions, "decision"), replay.Changed, replay.Unknown, verb)
	if replay.Unknown > 0 {
		out.Linef("A new rule needs their arguments, which were not kept, or which this key may not read.")
	}
	switch {
	case replay.Refused > 0:
		out.Linef("Calls that would newly be refused: %d.", replay.Refused)
	case replay.Unknown == 0:
		out.Linef("No call would newly be refused.")
	}
	if replay.Held > 0 {
		out.Linef("Calls that would newly wait, for a person or in a queue: %d.", replay.Held)
	}
	if replay.Observed > 0 {
		out.Linef("The file observes %d of the calls, and so lets them through. To try its rules on them, take out its observe entries.",
			replay.Observed)
	}
}

func describeRuling(ruling api.Ruling) string {
	if ruling.Reduced {
		return "allow, lowered"
	}
	return strings.TrimSpace(string(ruling.Decision) + " " + string(ruling.Reason) + " " + ruling.Limit)
}
