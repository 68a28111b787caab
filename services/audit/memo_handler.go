package audit

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

const (
	// erasedMemo stands in a report for a memo that was erased, or whose lifetime is over.
	erasedMemo = "(erased)"
	// concurrentMemoReads limits how many memos one report reads from the payload store at once.
	concurrentMemoReads = 16
	// maxCallsPerRead limits the calls that one payloads.read event names, so that it fits in a commit.
	maxCallsPerRead = 1000
)

// addReportMemos replaces a report's column memo_ref, if it has one, with the columns memo and order_reference from the
// payload store. It records the reads before anything is shown.
func (a *audit) addReportMemos(ctx context.Context, who viewer, report *api.Report) error {
	column := func(name string) int { return slices.Index(report.Columns, name) }
	ref, tenant, runID, callID := column("memo_ref"), column("tenant"), column("run_id"), column("call_id")
	if ref < 0 {
		return nil
	}
	memos := make([]payloads.Memo, len(report.Rows))
	kept := make([]bool, len(report.Rows))
	group, readCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentMemoReads)
	for i, row := range report.Rows {
		if row[ref] == "" {
			continue
		}
		group.Go(func() error {
			content, err := a.Payloads.Find(readCtx, row[ref], payloads.PurchaseMemo, row[callID])
			if err != nil || content == nil {
				memos[i] = payloads.Memo{Memo: erasedMemo, OrderReference: erasedMemo}
				return err
			}
			kept[i] = true
			return json.Unmarshal(content, &memos[i])
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	var reads []events.Data
	byRun := map[[2]string]*events.PayloadsRead{}
	for i, row := range report.Rows {
		if kept[i] {
			run := [2]string{row[tenant], row[runID]}
			if byRun[run] == nil || len(byRun[run].CallIDs) == maxCallsPerRead {
				byRun[run] = &events.PayloadsRead{By: who.actor, Tenant: row[tenant], RunID: row[runID], Kind: string(payloads.PurchaseMemo)}
				reads = append(reads, byRun[run])
			}
			byRun[run].CallIDs = append(byRun[run].CallIDs, row[callID])
		}
		report.Rows[i] = slices.Replace(row, ref, ref+1, memos[i].Memo, memos[i].OrderReference)
	}
	report.Columns = slices.Replace(report.Columns, ref, ref+1, "memo", "order_reference")
	return a.Do(ctx, func(*state, time.Time) ([]events.Data, error) { return reads, nil })
}
