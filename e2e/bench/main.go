// Command bench measures Remit on this machine, and prints the results as Markdown tables. scripts/bench runs it, and
// docs/performance.md has the results.
//
// A benchmark that compares servers alternates between them, so that noise on the machine affects each one alike.
// workload.go has the policy and the requests, load.go the load generator, and peers.go the setup of OPA and Cerbos.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/e2e/harness"
)

var (
	remitBinary  = flag.String("remit", "bin/remit", "the remit binary")
	otherBinary  = flag.String("other", "", "the remit binary that the benchmark builds compares with")
	opaBinary    = flag.String("opa", "opa", "the opa binary")
	cerbosBinary = flag.String("cerbos", "cerbos", "the cerbos binary")
	duration     = flag.Duration("duration", 5*time.Second, "length of each run")
	rounds       = flag.Int("rounds", 3, "runs of each kind, of which the median is shown")
	history      = flag.Int("events", 10_000_000, "events in the log that is analysed, or restarted on")
	soakWindow   = flag.Duration("window", 30*time.Second, "the retry window of the soak")
	records      = flag.String("records", "100000,1000000", "sizes of the statements that are reconciled")
)

func main() {
	harness.BecomeChild()
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	// The system's temporary folder may be in memory, where a sync costs nothing, so the data goes under bin/.
	dir, err := os.MkdirTemp("bin", "bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Printf("%d cores, shared with the load generator; median of %d runs of %v\n\n", runtime.NumCPU(), *rounds, *duration)
	if bench := benchmarks[cmp.Or(flag.Arg(0), "decisions")]; bench != nil {
		return bench(ctx, dir)
	}
	return errors.New("the benchmarks are " + strings.Join(slices.Sorted(maps.Keys(benchmarks)), ", "))
}

var benchmarks = map[string]func(ctx context.Context, dir string) error{
	"decisions": benchDecisions, "scale": benchScale, "memory": benchMemory, "paths": benchPaths,
	"proxy": benchProxy, "mcp": benchMCP, "approvals": benchApprovals, "tokens": benchTokens,
	"reconcile": benchReconcile, "analytics": benchAnalytics, "takeover": benchTakeover, "restart": benchRestart, "soak": benchSoak,
	"floods": benchFloods, "builds": benchBuilds, "rules": benchRules, "run-memory": benchRunMemory, "exchanges": benchExchanges,
}

func (r result) print(connections int, name string) {
	fmt.Printf("| %d | %s | %.0f | %.2f ms | %.1f ms |\n", connections, name, r.perSecond, millis(r.p50), millis(r.p99))
}

func (r result) printAgainst(other result, connections int, name string) {
	fmt.Printf("| %d | %s | %.2fx | %.2fx | %.2fx |\n",
		connections, name, r.perSecond/other.perSecond, millis(r.p50)/millis(other.p50), millis(r.p99)/millis(other.p99))
}

// compare alternates between the servers, so that a noisy machine slows them alike, and returns each one's medians.
func compare(ctx context.Context, connections int, servers ...*server) (all []result, err error) {
	runs := make([][]result, len(servers))
	for range *rounds {
		for i, s := range servers {
			for _, other := range servers {
				if err := cmp.Or(ctx.Err(), other.settle()); err != nil {
					return nil, err
				}
			}
			measured, err := s.load(connections, *duration)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], measured)
		}
	}
	for _, results := range runs {
		all = append(all, medians(results))
	}
	return all, nil
}

func medians(results []result) result {
	return result{
		perSecond: median(results, func(r result) float64 { return r.perSecond }),
		p50:       median(results, func(r result) time.Duration { return r.p50 }),
		p99:       median(results, func(r result) time.Duration { return r.p99 }),
	}
}

func median[T cmp.Ordered](results []result, figure func(result) T) T {
	var figures []T
	for _, r := range results {
		figures = append(figures, figure(r))
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
