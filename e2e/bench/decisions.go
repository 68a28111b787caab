package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
)

const (
	tableHead = "| Connections | Server | Decisions a second | Median | p99 |\n|---|---|---|---|---|"
	million   = 1_000_000
)

// servers is a list of running servers, which are stopped together.
type servers []*server

func (all *servers) add(s *server, err error) error {
	if err == nil {
		*all = append(*all, s)
	}
	return err
}

func (all *servers) stop() {
	for _, s := range *all {
		s.stop()
	}
}

// table prints each server's results, and the ratio of the first server's to each of the others'.
func (all *servers) table(ctx context.Context, connections int) error {
	results, err := compare(ctx, connections, *all...)
	for i, measured := range results {
		measured.print(connections, (*all)[i].name)
		if i > 0 {
			results[0].printAgainst(measured, connections, (*all)[0].name+" / "+(*all)[i].name)
		}
	}
	return err
}

func benchDecisions(ctx context.Context, dir string) error {
	var all servers
	defer all.stop()
	if err := cmp.Or(all.add(startRemit(ctx, dir, remitPolicy())), all.add(startOPA(dir)), all.add(startCerbos(dir))); err != nil {
		return err
	}
	fmt.Println(tableHead)
	withOPA := all[:2]
	return cmp.Or(all.table(ctx, 1), all.table(ctx, 64), withOPA.table(ctx, 256))
}

// benchBuilds compares the decision rate of this build with that of another, to show what a change has done.
func benchBuilds(ctx context.Context, dir string) error {
	if *otherBinary == "" {
		return errors.New("name the build to compare with, as -other")
	}
	var both servers
	defer both.stop()
	err := cmp.Or(both.add(startRemit(ctx, dir, remitPolicy())),
		both.add(startBuild(ctx, *otherBinary, filepath.Join(dir, "other"), remitPolicy())))
	if err != nil {
		return err
	}
	both[1].name = "the other"
	fmt.Println(tableHead)
	return cmp.Or(both.table(ctx, 1), both.table(ctx, 64), both.table(ctx, 256))
}

// fill has the server decide this many intents, and waits for its projection.
func (s *server) fill(ctx context.Context, intents int64) (err error) {
	filling := s.target
	filling.maxRequests = intents
	_, err = filling.load(256, time.Hour)
	if err != nil {
		return err
	}
	return s.awaitProjection(ctx)
}

// awaitProjection waits until the projection has caught up, which may take longer than one query is allowed to.
func (s *server) awaitProjection(ctx context.Context) error {
	for {
		err := s.settle()
		if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Code != api.CodeAnalyticsUnavailable || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Second)
	}
}

func benchMemory(ctx context.Context, dir string) error {
	s, err := startRemit(ctx, dir, remitPolicy())
	if err != nil {
		return err
	}
	defer s.stop()
	if err := s.fill(ctx, million); err != nil {
		return err
	}
	fmt.Printf("After a million decisions, Remit has %s resident, and has had %s at most.\n",
		memory(s.remit.PID(), "VmRSS"), memory(s.remit.PID(), "VmHWM"))
	return nil
}

// benchScale compares one shared budget with many, and a large registry and ledger with the small ones.
func benchScale(ctx context.Context, dir string) error {
	const manyTools, manyKeys = 10_000, 100_000
	var budgets, sizes servers
	defer budgets.stop()
	defer sizes.stop()
	start := func(to *servers, name string, policy []byte) error {
		err := to.add(startRemit(ctx, filepath.Join(dir, fmt.Sprint(len(budgets)+len(sizes))), policy))
		if err == nil {
			(*to)[len(*to)-1].name = name
		}
		return err
	}
	per := func(dimension string) []byte {
		return policyWith(toolCount, object{"name": "cost", "per": []string{dimension}, "window": "day", "max_cost_usd": million})
	}
	fmt.Println(tableHead)
	if err := cmp.Or(start(&budgets, "One budget", per("tenant")), start(&budgets, "A budget a run", per("run"))); err != nil {
		return err
	}
	if err := budgets.table(ctx, 64); err != nil {
		return err
	}
	budgets.stop()

	if err := cmp.Or(start(&sizes, "Large", policyWith(manyTools, nil)), start(&sizes, "Small", remitPolicy())); err != nil {
		return err
	}
	large := sizes[0]
	root := client.New(large.remit.URL, large.remit.RootKey)
	heads := make([]string, manyKeys)
	if _, err := measure(128, time.Hour, manyKeys, func() (func(int64) error, func() error, error) {
		return func(n int64) error {
			key, err := root.CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Tenant: tenants[0], Role: "bench"}})
			if err == nil {
				heads[n-1] = post("/v1/intents", authorization(key.Secret))
			}
			return err
		}, nil, nil
	}); err != nil {
		return err
	}
	large.heads = heads
	large.body = strings.Replace(large.body, "%[1]s-run", "run", 1)
	large.runOf = func(n int64) int64 { return scatter(n, million) }
	if err := large.fill(ctx, million); err != nil {
		return err
	}
	defer func() { fmt.Printf("\nThe large one has %s resident.\n", memory(large.remit.PID(), "VmRSS")) }()
	return sizes.table(ctx, 64)
}

// benchPaths measures the other ways to get a decision: with a completion, over NATS, and with each service in its own
// process.
func benchPaths(ctx context.Context, dir string) error {
	const connections = 64
	s, err := startRemit(ctx, dir, remitPolicy())
	if err != nil {
		return err
	}
	defer s.stop()
	cycle := *s
	cycle.name = "Intent and completion"
	cycle.completion = post("/v1/intents/%s-%d/complete", authorization(s.secret))
	for _, each := range []*server{s, &cycle} {
		if err := each.printLogBytes(ctx); err != nil {
			return err
		}
	}
	fmt.Println("\n" + tableHead)
	if err := (&servers{&cycle, s}).table(ctx, connections); err != nil {
		return err
	}
	if err := printMedians("Over NATS", connections, func() (result, error) { return s.loadOverNATS(ctx, connections) }); err != nil {
		return err
	}
	s.stop()

	cluster := &harness.Cluster{Direct: true, Replicas: 1}
	secret, err := startCluster(ctx, dir, cluster)
	defer cluster.Close()
	if err != nil {
		return err
	}
	separate := remitTarget(cluster.Of("gateway")[0].Address("http"), secret)
	transport, _ := cluster.HTTP.Transport.(*http.Transport)
	separate.tls = transport.TLSClientConfig.Clone()
	separate.tls.ServerName = "localhost"
	for _, connections := range []int{1, connections} {
		err = cmp.Or(err,
			printMedians("Separate processes", connections, func() (result, error) { return separate.load(connections, *duration) }))
	}
	return err
}

func printMedians(name string, connections int, run func() (result, error)) (err error) {
	results := make([]result, *rounds)
	for i := 0; i < *rounds && err == nil; i++ {
		results[i], err = run()
	}
	if err == nil {
		medians(results).print(connections, name)
	}
	return err
}

// printLogBytes prints how much each call adds to the log. It measures an export, which has about 80 bytes more for
// each commit than the stream does.
func (s *server) printLogBytes(ctx context.Context) error {
	const calls = 20_000
	size := func() (int64, error) {
		export, err := client.New(s.remit.URL, s.remit.RootKey).ExportLog(ctx)
		if err != nil {
			return 0, err
		}
		defer export.Close()
		return io.Copy(io.Discard, export)
	}
	before, beforeErr := size()
	fillErr := s.fill(ctx, calls)
	after, err := size()
	fmt.Printf("%s: %d bytes of log a call.\n", s.name, (after-before)/calls)
	return cmp.Or(beforeErr, fillErr, err)
}

func (s *server) loadOverNATS(ctx context.Context, connections int) (result, error) {
	if err := s.settle(); err != nil {
		return result{}, err
	}
	prefix := rand.Text()[:8]
	return measure(connections, *duration, 0, func() (func(int64) error, func() error, error) {
		conn, err := nats.Connect(s.remit.NATSURL, nats.Token(s.secret), nats.CustomInboxPrefix(api.DecisionsSubject(s.keyID)))
		if err != nil {
			return nil, nil, err
		}
		return func(n int64) error {
			answer, err := conn.RequestWithContext(ctx, api.IntentsSubject(s.keyID),
				fmt.Appendf(nil, `{"specversion":"1.0","id":"1","source":"bench","type":"remit.intent.v1","data":{`+intentFields+"}}",
					prefix, n, n/callsPerRun))
			if err == nil && !bytes.Contains(answer.Data, []byte(s.allowed)) {
				err = fmt.Errorf("the response does not allow the call: %s", answer.Data)
			}
			return err
		}, conn.Drain, nil
	})
}
