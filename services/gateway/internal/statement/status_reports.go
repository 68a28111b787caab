package statement

import (
	"bufio"
	"fmt"

	"github.com/remit-gateway/remit/services/gateway/internal/pain002"
)

// wholeFileCopies is how many times its size a file takes in memory if it is decoded whole.
const wholeFileCopies = 6

// readStatusReports reads a member as pain.002.
func (r *reader) readStatusReports(m member) error {
	if err := r.use(wholeFileCopies * int(min(m.size, pain002.MaxBytes))); err != nil {
		return err
	}
	return r.withText(m, true, func(text *bufio.Reader) error {
		reports, skipped, err := pain002.Read(text)
		if err != nil {
			return err
		}
		if skipped > 0 {
			r.warnf("reports that are not about credit transfers were skipped: %d", skipped)
		}
		r.startReport("pain.002", position{})
		r.StatusReports = append(r.StatusReports, reports...)
		statuses := 0
		for _, report := range r.StatusReports {
			statuses += 1 + len(report.Payments)
		}
		if statuses > pain002.MaxStatuses {
			return fmt.Errorf("the reports have more than %d statuses; import them in parts", pain002.MaxStatuses)
		}
		return nil
	})
}
