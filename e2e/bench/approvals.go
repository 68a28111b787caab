package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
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
	pendingCount, clickCount = 10_000, 1000
	// pollInterval is how long the Go client holds each request while it waits for a decision.
	pollInterval = 50 * time.Second
)

// benchApprovals runs the decision workload alternately on a server with no approvals and on one with many, each of
// which has a card in a fake Slack. It then repeats that with an agent waiting for each approval on its own connection.
func benchApprovals(ctx context.Context, dir string) error {
	// Otherwise the waiting agents would slow this process down, and the benchmark would blame Remit.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(4 << 30)
	slack := fakes.NewSlack()
	defer slack.Close()
	var both servers
	defer both.stop()
	for _, name := range []string{"none", "pending"} {
		if err := both.add(startRemit(ctx, filepath.Join(dir, name), remitPolicy(), slack.Env()...)); err != nil {
			return err
		}
	}
	backlogged := both[1]
	agent := client.New(backlogged.remit.URL, backlogged.secret)
	if err := leavePending(ctx, agent); err != nil {
		return err
	}
	for len(slack.Cards()) < pendingCount && ctx.Err() == nil {
		time.Sleep(time.Second)
	}

	fmt.Println("| Connections | Approvals pending | Decisions a second | Median | p99 |\n|---|---|---|---|---|")
	if err := compareWithNoApprovals(ctx, both, "10,000"); err != nil {
		return err
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := awaitEach(waiting, agent)
	if err := compareWithNoApprovals(ctx, both, "10,000, each awaited"); err != nil {
		return err
	}
	if len(ended) > 0 {
		return errors.Join(errors.New("an agent stopped waiting"), <-ended)
	}

	acks, err := click(backlogged, slack)
	if err == nil {
		slices.Sort(acks)
		fmt.Printf("\n%d clicks were acknowledged in %.1f ms at the median, and %.1f ms at most.\n",
			len(acks), millis(acks[len(acks)/2]), millis(acks[len(acks)-1]))
	}
	return err
}

// compareWithNoApprovals alternates between the servers in short turns, since the machine's speed drifts by more than
// the difference being measured. It pools the turns' latencies, since the median turn may contain no garbage
// collection.
func compareWithNoApprovals(ctx context.Context, both servers, name string) error {
	const turn = time.Second
	all := time.Duration(*rounds) * *duration
	for _, connections := range []int{1, 64} {
		runtime.GC()
		var latencies [2][]time.Duration
		for range all / turn {
			for i, s := range both {
				measured, err := s.load(connections, turn)
				if err := cmp.Or(err, s.settle(), ctx.Err()); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], measured.latencies...)
			}
		}
		none := resultOf(latencies[0], all)
		none.print(connections, "None")
		resultOf(latencies[1], all).printAgainst(none, connections, name)
	}
	return nil
}

func pendingID(n int) string { return fmt.Sprint("pending-", n) }

func leavePending(ctx context.Context, agent *client.Client) error {
	var askers errgroup.Group
	askers.SetLimit(32)
	for n := range pendingCount {
		askers.Go(func() error {
			decision, err := agent.Ask(ctx, api.Intent{
				IntentID: pendingID(n), RunID: pendingID(n), Tool: riskyTool, Arguments: []byte(`{"to":"c@example.com","body":"Hello"}`),
			})
			if err == nil && decision.Decision != api.Pending {
				err = errors.New("a risky call is not pending")
			}
			return err
		})
	}
	return askers.Wait()
}

// awaitEach starts a waiting agent for each approval, spread evenly over one poll interval as they would be in the long
// run. The channel receives the result of each wait that ends.
func awaitEach(ctx context.Context, agent *client.Client) <-chan error {
	ended := make(chan error, pendingCount)
	began := time.Now()
	for n := 0; n < pendingCount && ctx.Err() == nil; n++ {
		time.Sleep(time.Until(began.Add(pollInterval / pendingCount * time.Duration(n))))
		go func() {
			_, err := agent.Wait(ctx, pendingID(n))
			ended <- err
		}()
	}
	return ended
}

// click approves the first cards, and returns how long each acknowledgement took.
func click(remit *server, slack *fakes.Slack) (acks []time.Duration, err error) {
	for _, card := range slack.Cards()[:clickCount] {
		pressed := slack.Click(card, "approve", approverInSlack)
		started := time.Now()
		if status, _, err := pressed.Post(remit.remit.URL, fakes.SlackSigningSecret, started); status != http.StatusOK {
			return nil, errors.Join(err, fmt.Errorf("a click got the status %d", status))
		}
		acks = append(acks, time.Since(started))
	}
	return acks, nil
}
