// Command demo plays a support, research or inventory agent, and those around it, against a running Remit. It uses only
// the public API, and fails if anything is not decided as it says. scripts/demo runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

var (
	natsURL   = flag.String("nats", "nats://127.0.0.1:4222", "where agents connect over NATS")
	runID     = flag.String("run", "ticket-4711", "the run's id")
	poisoned  = flag.Bool("poisoned", false, "play the research agent, which reads a poisoned page")
	statement = flag.String("statement", "", "play the inventory agent, and write the bank's statement here")
)

// agent is the support bot or the research bot.
type agent struct {
	url   string
	key   *api.NewKey
	remit *client.Client
	// approver is the person who is asked about its calls.
	approver *client.Client
}

func main() {
	flag.Parse()
	if err := play(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func play() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	url := os.Getenv("REMIT_URL")
	operator := client.New(url, os.Getenv("REMIT_KEY"))
	if *poisoned {
		return playResearch(ctx, url, operator)
	}
	if *statement != "" {
		return playInventory(ctx, url, operator)
	}
	return playSupport(ctx, url, operator)
}

func playSupport(ctx context.Context, url string, operator *client.Client) error {
	key, err := operator.CreateKey(ctx, api.KeyRequest{
		Grant: api.Grant{Tenant: "acme", Role: "support-bot", Agent: "support-bot@1.4.0"}, TTL: "1h",
	})
	if err != nil {
		return err
	}
	lead, err := operator.CreateKey(ctx, api.KeyRequest{
		Grant: api.Grant{Tenant: "acme", User: "support-lead", Scopes: []string{"approval:decide"}}, TTL: "1h",
	})
	if err != nil {
		return err
	}
	bot := &agent{url: url, key: key, remit: client.New(url, key.Secret), approver: client.New(url, lead.Secret)}
	return playAll(ctx, []scene{
		{"Over HTTP, the agent opens a ticket", bot.openTicket},
		{"It writes to the customer, which needs a person", bot.sendEmail},
		{"It tries a tool outside its scopes", bot.tries("crm.list_customers", api.ReasonMissingScope)},
		{"It tries a tool that nobody registered", bot.tries("shell.exec", api.ReasonUnknownTool)},
		{"Over NATS, it gets stuck in a loop of searches at $0.02 each", bot.loopUntilStopped},
	})
}

// scene is one titled step of the demo.
type scene struct {
	title string
	play  func(context.Context) error
}

func playAll(ctx context.Context, scenes []scene) error {
	for _, scene := range scenes {
		fmt.Printf("\n%s\n", scene.title)
		if err := scene.play(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (*agent) intent(id, tool, arguments string) api.Intent {
	return api.Intent{IntentID: id, RunID: *runID, Tool: tool, Arguments: []byte(arguments), User: "user-789", PromptVersion: "p-12"}
}

// expect prints a decision. It fails unless the decision has the given reason, which is empty for an allow.
func expect(tool string, decision *api.Decision, reason api.Reason) error {
	switch {
	case decision.Reason != reason:
		return fmt.Errorf("%s was decided with the reason %q, not %q: %s", tool, decision.Reason, reason, decision.Message)
	case decision.Decision == api.Allow:
		fmt.Printf("  allow  %s, with $%s left for the run\n", tool, decision.Limits[0].RemainingUSD)
	default:
		fmt.Printf("  deny   %s (%s): %s\n", tool, decision.Reason, decision.Message)
	}
	return nil
}
