package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/reports"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

// benchAnalytics measures rebuilds, replays, suggestions, closings, reports and the projection's lag on a large log.
func benchAnalytics(ctx context.Context, dir string) error {
	// The first half of the history is observed.
	observedUntil := time.Now().Add(-historySpan / 2).UTC().Format(time.RFC3339)
	policy := fmt.Appendf(nil, `{"observe":[{"tenant":%q,"until":%q}],%s`, tenants[0], observedUntil, remitPolicy()[1:])
	s, err := startRemit(ctx, dir, policy)
	if err != nil {
		return err
	}
	defer s.stop()
	runs, err := s.restartOnHistory(ctx)
	if err != nil {
		return err
	}
	root := client.New(s.remit.URL, s.remit.RootKey)
	fmt.Printf("| At %d events | Result |\n|---|---|\n", *history)

	started := time.Now()
	if _, err := root.Rebuild(ctx, nil); err != nil {
		return err
	}
	fmt.Printf("| Rebuild | %.0f events a second |\n", float64(*history)/time.Since(started).Seconds())

	started = time.Now()
	replay, err := root.Replay(ctx, policy, client.Span{}, nil)
	if err != nil {
		return err
	}
	if replay.Changed+replay.Unknown > 0 {
		return fmt.Errorf("the unchanged policy changes %+v", replay.Changes)
	}
	fmt.Printf("| Replay of %d decisions | %.0f a second |\n", replay.Decisions, float64(replay.Decisions)/time.Since(started).Seconds())

	err = timeEach("One run's trail", 101, func(i int) error {
		_, err := root.Run(ctx, historyRun(i*(runs-1)/100), client.Page{})
		return err
	})
	err = errors.Join(err, timeEach("A suggested policy", *rounds, func(int) error { return checkSuggestion(ctx, root) }))
	err = errors.Join(err, closeEndedMonths(ctx, root))
	for _, report := range reports.All {
		err = errors.Join(err, timeEach("Report "+report.Name, *rounds, func(int) error {
			_, err := root.Report(ctx, report.Name, client.Span{}, client.Page{})
			return err
		}))
	}
	loaded := make(chan error, 1)
	go func() {
		_, err := s.load(64, 4**duration)
		loaded <- err
	}()
	err = errors.Join(err, timeEach("From a decision to its row, under 64 connections", 11, func(i int) error {
		return s.awaitRow(ctx, fmt.Sprint("fresh-", i))
	}))
	return errors.Join(err, <-loaded)
}

// closeEndedMonths closes each month of the history that has ended, so that the reports are measured with closed months.
func closeEndedMonths(ctx context.Context, root *client.Client) (err error) {
	now := time.Now().UTC()
	began := now.Add(-historySpan).AddDate(0, 0, -1)
	for month := time.Date(began.Year(), began.Month(), 1, 0, 0, 0, 0, time.UTC); err == nil; month = month.AddDate(0, 1, 0) {
		if now.Before(month.AddDate(0, 1, 0)) {
			break
		}
		name := month.Format("2006-01")
		err = timeEach("Closing "+name, 1, func(int) error {
			_, err := root.CloseMonth(ctx, name, api.CloseRequest{AllowOpen: true})
			return err
		})
	}
	return err
}

// checkSuggestion asks for a policy for the whole history, which must provide for all of its observed calls.
func checkSuggestion(ctx context.Context, root *client.Client) error {
	suggestion, err := root.SuggestPolicy(ctx, nil, client.SuggestOptions{Span: client.Span{Since: "31d"}})
	if err != nil {
		return err
	}
	addsTool := func(edit api.PolicyEdit) bool { return edit.Section == "tools" }
	if suggestion.Refused > 0 || !slices.ContainsFunc(suggestion.Edits, addsTool) {
		return fmt.Errorf("it has %d edits, and would refuse %d calls", len(suggestion.Edits), suggestion.Refused)
	}
	return nil
}

// timeEach runs do several times, and prints the median and the longest time.
func timeEach(what string, times int, do func(int) error) error {
	var took []time.Duration
	for i := range times {
		started := time.Now()
		if err := do(i); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		took = append(took, time.Since(started))
	}
	slices.Sort(took)
	fmt.Printf("| %s | %.0f ms, at most %.0f ms |\n", what, millis(took[times/2]), millis(took[times-1]))
	return nil
}

// restartOnHistory replaces the server's log with a generated history, and starts the server on it. Only the registry's
// events and the key files are kept.
func (s *server) restartOnHistory(ctx context.Context) (runs int, err error) {
	var registry []events.Data
	state := catalog.New()
	data := s.remit.Data
	store := filepath.Join(s.remit.Data, "nats")
	err = errors.Join(s.remit.Stop(), withLog(ctx, data, store, func(log *journal.Journal) error {
		last, err := log.Last(ctx, events.Registry.Subject())
		return errors.Join(err, log.Read(ctx, events.Registry.Subject(), 1, last, func(commit *events.Commit) error {
			decoded, _ := commit.Events() // Observe reports a failure
			for _, event := range decoded {
				registry = append(registry, event.Data)
			}
			return state.Observe(commit)
		}))
	}))
	// Everything that describes the old log must go with it, or Remit takes the new one for a damaged copy.
	for _, name := range []string{"clickhouse", "snapshots", watermark.FileName} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(data, name)))
	}
	err = errors.Join(err, os.RemoveAll(store))
	if err != nil {
		return 0, err
	}
	err = withLog(ctx, data, store, func(log *journal.Journal) (err error) {
		runs, err = writeHistory(ctx, log, registry, state.Snapshot, s.keyID, *history)
		return err
	})
	if err != nil {
		return 0, err
	}
	started := time.Now()
	s.remit.StartTimeout = time.Hour
	if err := s.remit.Start(); err != nil {
		return 0, err
	}
	s.address = strings.TrimPrefix(s.remit.URL, "http://")
	fmt.Printf("Remit was ready after %.0f s, at %s.\n\n", time.Since(started).Seconds(), memory(s.remit.PID(), "VmRSS"))
	return runs, nil
}

// awaitRow makes one decision and waits until ClickHouse has its row. It queries ClickHouse directly, since a query
// through Remit would make the projection flush early.
func (s *server) awaitRow(ctx context.Context, run string) error {
	password, err := os.ReadFile(filepath.Join(s.remit.Data, "keys", "analyst.password"))
	if err != nil {
		return err
	}
	if _, err := client.New(s.remit.URL, s.secret).Ask(ctx, api.Intent{IntentID: run, RunID: run, Tool: "unlisted"}); err != nil {
		return err
	}
	query := url.Values{"query": {"SELECT count() FROM remit.calls WHERE run_id = '" + run + "'"}}
	for ; ; time.Sleep(100 * time.Millisecond) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.remit.ClickHouseURL+"?"+query.Encode(), nil)
		request.SetBasicAuth("analyst", strings.TrimSpace(string(password)))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		count, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || string(count) == "1\n" {
			return err
		}
		if string(count) != "0\n" {
			return fmt.Errorf("ClickHouse answers %s", count)
		}
	}
}
