package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

// startCluster runs docker-compose.yml as processes, applies the workload's policy, and makes its key.
func startCluster(ctx context.Context, dir string, cluster *harness.Cluster) (secret string, err error) {
	cluster.Project = "."
	cluster.Binary, err = filepath.Abs(*remitBinary)
	absolute, dirErr := filepath.Abs(filepath.Join(dir, "cluster"))
	cluster.Dir = absolute
	if err := cmp.Or(err, dirErr, os.Mkdir(absolute, 0o700), cluster.Start()); err != nil {
		return "", err
	}
	root := cluster.Balanced(cluster.RootKey)
	if _, err := root.ApplyPolicy(ctx, remitPolicy(), client.ApplyOptions{}); err != nil {
		return "", err
	}
	key, err := root.CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Tenant: tenants[0], Role: "bench"}})
	if err != nil {
		return "", err
	}
	return key.Secret, nil
}

func workloadIntent(id string, n int64) api.Intent {
	return api.Intent{
		IntentID: fmt.Sprint(id, n), RunID: fmt.Sprint(id, n/callsPerRun),
		Tool: toolID(0), Model: models[0], Arguments: []byte(`{"limit":10}`),
	}
}

// benchTakeover kills the active instance of a service, or the log's leader, and measures the time until a new intent
// is allowed.
func benchTakeover(ctx context.Context, dir string) error {
	const callers = 8
	cluster := new(harness.Cluster)
	secret, err := startCluster(ctx, dir, cluster)
	defer cluster.Close()
	if err != nil {
		return err
	}
	// lastAsked is when the newest intent that has been allowed was first sent.
	var sent, lastAsked atomic.Int64
	var load sync.WaitGroup
	loading, stop := context.WithCancel(ctx)
	defer load.Wait()
	defer stop()
	for range callers {
		load.Go(func() {
			for agent := cluster.Balanced(secret); loading.Err() == nil; time.Sleep(50 * time.Millisecond) {
				began := time.Now()
				if decision, err := agent.Ask(loading, workloadIntent("", sent.Add(1))); err == nil && decision.Decision == api.Allow {
					lastAsked.Store(max(lastAsked.Load(), began.UnixNano()))
				}
			}
		})
	}
	fmt.Println("| Killed | Until a new intent is allowed, median | Longest |\n|---|---|---|")
	for _, victim := range []string{"authorization", "budget-ledger", "nats"} {
		var took []time.Duration
		for range 2**rounds + 1 {
			time.Sleep(3 * time.Second)
			node, err := leaderOf(ctx, cluster, victim)
			if err != nil {
				return err
			}
			killed := time.Now()
			node.Kill()
			for dead := time.Now(); lastAsked.Load() < dead.UnixNano() && ctx.Err() == nil; {
				time.Sleep(5 * time.Millisecond)
			}
			took = append(took, time.Since(killed))
			if err := cmp.Or(ctx.Err(), harness.StartAll(node)); err != nil {
				return err
			}
		}
		slices.Sort(took)
		fmt.Printf("| %s | %.2f s | %.2f s |\n", victim, took[len(took)/2].Seconds(), took[len(took)-1].Seconds())
	}
	return nil
}

// leaderOf returns the active instance of a service or, for nats, the leader of the log's stream.
func leaderOf(ctx context.Context, cluster *harness.Cluster, service string) (*harness.Node, error) {
	leads := func(node *harness.Node) bool {
		output := node.SinceStart()
		return strings.LastIndex(output, "this instance is active") > strings.LastIndex(output, "has stepped down")
	}
	if service == "nats" {
		conn, err := cluster.Connect("operator")
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		js, _ := jetstream.New(conn) // it fails only on a bad option
		stream, err := js.Stream(ctx, journal.Stream)
		if err != nil {
			return nil, err
		}
		leads = func(node *harness.Node) bool { return node.Name == stream.CachedInfo().Cluster.Leader }
	}
	nodes := cluster.Of(service)
	if at := slices.IndexFunc(nodes, leads); at >= 0 {
		return nodes[at], nil
	}
	return nil, errors.New("no instance of " + service + " leads")
}

// benchRestart times a start from its command to its first decision.
func benchRestart(ctx context.Context, dir string) error {
	s, err := startRemit(ctx, dir, remitPolicy())
	if err != nil {
		return err
	}
	defer s.stop()
	if _, err := s.restartOnHistory(ctx); err != nil {
		return err
	}
	if err := s.awaitProjection(ctx); err != nil { // a projection that is catching up would compete for the cores
		return err
	}
	return s.timeRestarts(ctx)
}

func (s *server) timeRestarts(ctx context.Context) (err error) {
	fmt.Printf("| At %d events, after | Until the first decision, median | Longest | Resident memory |\n|---|---|---|---|\n", *history)
	for _, how := range []string{"a stop", "kill -9 under load"} {
		var took []time.Duration
		for round := range *rounds {
			if how == "a stop" {
				err = s.remit.Stop()
			} else {
				_, err = s.load(64, *duration)
				s.remit.Kill()
			}
			began := time.Now()
			if err := cmp.Or(err, s.remit.Start()); err != nil {
				return err
			}
			s.address = strings.TrimPrefix(s.remit.URL, "http://")
			if decision, err := client.New(s.remit.URL, s.secret).Ask(ctx, workloadIntent(how, int64(round))); err != nil ||
				decision.Permit == "" {
				return fmt.Errorf("the first decision is %+v: %w", decision, err)
			}
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		fmt.Printf("| %s | %.2f s | %.2f s | %s |\n", how, took[len(took)/2].Seconds(),
			took[len(took)-1].Seconds(), memory(s.remit.PID(), "VmRSS"))
	}
	return nil
}

// benchSoak asks and completes at a steady rate for many retry windows, to show whether memory levels off.
func benchSoak(ctx context.Context, dir string) error {
	const callers, perSecond, windows = 20, 500, 10
	window := *soakWindow
	s, err := startRemit(ctx, dir, remitPolicy(), "REMIT_RETRY_WINDOW="+window.String(), "REMIT_RUN_IDLE="+window.String())
	if err != nil {
		return err
	}
	defer s.stop()
	var calls atomic.Int64
	var load sync.WaitGroup
	loading, fail := context.WithCancelCause(ctx)
	defer load.Wait()
	defer fail(nil)
	agent := client.New(s.remit.URL, s.secret)
	for range callers {
		load.Go(func() {
			for ticks := time.Tick(time.Second * callers / perSecond); loading.Err() == nil; <-ticks {
				asked := workloadIntent("", calls.Add(1))
				_, askErr := agent.Ask(loading, asked)
				_, completeErr := agent.Complete(loading, asked.IntentID, api.Completion{Outcome: api.OutcomeSuccess})
				if err := cmp.Or(askErr, completeErr); err != nil {
					fail(err)
				}
			}
		})
	}
	fmt.Printf("| Retry windows of %v | Calls | Resident memory: minimum | Maximum |\n|---|---|---|---|\n", window)
	for passed := 1; passed <= windows; passed++ {
		var sizes []int
		for end := time.Now().Add(window); time.Now().Before(end) && loading.Err() == nil; time.Sleep(250 * time.Millisecond) {
			sizes = append(sizes, megabytes(s.remit.PID(), "VmRSS"))
		}
		if loading.Err() != nil {
			return context.Cause(loading)
		}
		fmt.Printf("| %d | %d | %d MB | %d MB |\n", passed, calls.Load(), slices.Min(sizes), slices.Max(sizes))
	}
	return nil
}
