package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
)

const (
	pendingCount, clickCount = 10_000, 200
	// pollInterval is the Go client's.
	pollInterval = 50 * time.Second
)

// backlog is approvals that each have a card in a fake Slack and, if awaited, an agent waiting on a connection of its own.
type backlog struct {
	name    string
	pending int
	awaited bool
}

var backlogs = [...]backlog{{"None", 0, false}, {"10,000", pendingCount, false}, {"10,000, each awaited", pendingCount, true}}

// benchApprovals runs the decisions' workload on a new Remit with each backlog, in turns.
func benchApprovals(ctx context.Context, dir string) error {
	debug.SetGCPercent(-1) // or the waiting agents would slow this process, and not Remit
	debug.SetMemoryLimit(4 << 30)
	connections := []int{1, 64}
	var runs [2][len(backlogs)][]result
	var acks []time.Duration
	for range *rounds {
		for i, waiting := range backlogs {
			err := waiting.with(ctx, dir, func(remit *server, slack *fakes.Slack) error {
				for j, n := range connections {
					measured, err := remit.load(n, *duration)
					if err = errors.Join(err, remit.settle()); err != nil {
						return err
					}
					runs[j][i] = append(runs[j][i], measured)
				}
				clicks, err := click(remit, slack)
				acks = append(acks, clicks...)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	fmt.Println("| Connections | Approvals pending | Decisions a second | Median | p99 |\n|---|---|---|---|---|")
	for j, n := range connections {
		none := medians(runs[j][0])
		none.print(n, backlogs[0].name)
		for i := 1; i < len(backlogs); i++ {
			medians(runs[j][i]).printAgainst(none, n, backlogs[i].name)
		}
	}
	slices.Sort(acks)
	fmt.Printf("\n%d clicks were acknowledged in %.1f ms at the median, and %.1f ms at most.\n", len(acks), millis(acks[len(acks)/2]), millis(acks[len(acks)-1]))
	return nil
}

func (b backlog) with(ctx context.Context, dir string, measure func(*server, *fakes.Slack) error) error {
	slack, pending := fakes.NewSlack(), b.pending
	defer slack.Close()
	dir, err := os.MkdirTemp(dir, "")
	if err != nil {
		return err
	}
	remit, err := startRemit(ctx, dir, remitPolicy(), slack.Env()...)
	if err != nil {
		return err
	}
	defer remit.stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	agent := client.New(remit.remit.URL, remit.secret)
	var askers errgroup.Group
	askers.SetLimit(32)
	waits := make(chan error, pending)
	for n := range pending {
		askers.Go(func() error {
			id := fmt.Sprint("pending-", n)
			decision, err := agent.Ask(ctx, api.Intent{IntentID: id, RunID: id, Tool: riskyTool, Arguments: []byte(`{"to":"c@example.com","body":"Hello"}`)})
			if err != nil || decision.Decision != api.Pending {
				return errors.Join(err, errors.New("a risky call is not pending"))
			} else if !b.awaited {
				return nil
			}
			go func() {
				// The first wait is cut short, so that the agents' polls are spread evenly, as they are in the long run.
				early, cancel := context.WithTimeout(ctx, pollInterval*time.Duration(n)/time.Duration(pending))
				defer cancel()
				if _, err := agent.Wait(early, id); early.Err() == nil {
					waits <- err
					return
				}
				_, err := agent.Wait(ctx, id)
				waits <- err
			}()
			return nil
		})
	}
	if err := askers.Wait(); err != nil {
		return err
	}
	for len(slack.Cards()) < pending && ctx.Err() == nil {
		time.Sleep(time.Second)
	}
	runtime.GC()
	if err := errors.Join(remit.settle(), measure(remit, slack)); err != nil {
		return err
	}
	for len(waits) > 0 {
		if err := <-waits; err != nil {
			return fmt.Errorf("an agent stopped waiting: %w", err)
		}
	}
	return nil
}

// click approves the first cards, and returns how long each acknowledgement took.
func click(remit *server, slack *fakes.Slack) (acks []time.Duration, err error) {
	cards := slack.Cards()
	for _, card := range cards[:min(len(cards), clickCount)] {
		pressed, started := slack.Click(card, "approve", approverInSlack), time.Now()
		if status, _, err := pressed.Post(remit.remit.URL, fakes.SlackSigningSecret, started); status != http.StatusOK {
			return nil, errors.Join(err, fmt.Errorf("a click got the status %d", status))
		}
		acks = append(acks, time.Since(started))
	}
	return acks, nil
}
