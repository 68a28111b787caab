package audit

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

const (
	// erasedMemo stands in a report for a memo that was erased, or whose lifetime is over.
	erasedMemo = "(erased)"
	// concurrentMemoReads limits how many memos one report reads from the payload store at once.
	concurrentMemoReads = 16
)

// addReportMemos replaces a report's column memo_ref, if it has one, with the columns memo and order_reference from the
// payload store. The scope admin:audit, which every report needs, may read them.
func (a *audit) addReportMemos(ctx context.Context, report *api.Report) error {
	ref, callID := slices.Index(report.Columns, "memo_ref"), slices.Index(report.Columns, "call_id")
	if ref < 0 {
		return nil
	}
	report.Columns = slices.Replace(report.Columns, ref, ref+1, "memo", "order_reference")
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentMemoReads)
	for i, row := range report.Rows {
		group.Go(func() error {
			memo, err := a.Payloads.FindMemo(ctx, row[ref], row[callID])
			if row[ref] != "" && memo == (payloads.Memo{}) {
				memo = payloads.Memo{Memo: erasedMemo, OrderReference: erasedMemo}
			}
			report.Rows[i] = slices.Replace(row, ref, ref+1, memo.Memo, memo.OrderReference)
			return err
		})
	}
	return group.Wait()
}
