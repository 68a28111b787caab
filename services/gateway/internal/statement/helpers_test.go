package statement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

const ourIBAN, theirIBAN = "NL91ABNA0417164300", "DE89370400440532013000"

// In the files of these tests, @A and @B stand for two nonces.
var (
	nonceA, nonceB = "2" + strings.Repeat("A", 25), "3" + strings.Repeat("B", 24) + "E"
	withNonces     = strings.NewReplacer("@A", nonceA, "@B", nonceB, "@a", strings.ToLower(nonceA))
	withoutNonces  = strings.NewReplacer(nonceA, "@A", nonceB, "@B")
)

func readFile(file string, options Options) (*Statement, error) {
	if !strings.HasPrefix(file, "PK") {
		file = withNonces.Replace(file)
	}
	return Read(strings.NewReader(file), int64(len(file)), options)
}

// mustRead returns a file's records, and checks that their bookings are consistent.
func mustRead(t *testing.T, file string, options Options) []events.Record {
	t.Helper()
	statement, err := readFile(file, options)
	if err != nil {
		t.Fatalf("%.300s: %v", file, err)
	}
	records := recordsOf(statement)
	checkBookings(t, records)
	return records
}

// checkBookings checks what reconciliation relies on: an entry's parts are consecutive, go one way, and add up to it.
func checkBookings(t *testing.T, records []events.Record) {
	t.Helper()
	for len(records) > 0 {
		parts := records[:1+slices.IndexFunc(records, func(r events.Record) bool { return !r.Booking.More })]
		if len(parts) == 0 {
			t.Fatalf("the last entry has no end: %+v", records)
		}
		first, total, through := parts[0], int64(0), map[string]int64{}
		for _, each := range parts {
			want := first.Booking
			want.OffsetMinor = total
			total += abs(each.AmountMinor)
			through[each.Nonce] += abs(each.AmountMinor)
			want.ThroughMinor, want.More = through[each.Nonce], each.Booking.More
			if each.Booking != want || payment.IsIncoming(&each.Settlement) != payment.IsIncoming(&first.Settlement) {
				t.Errorf("%+v does not belong with %+v", each, first)
			}
		}
		if total != first.Booking.TotalMinor || first.Booking.Source == "" || first.Booking.ID == "" || first.Booking.Entry == "" {
			t.Errorf("the parts of %+v add up to %d", first.Booking, total)
		}
		records = records[len(parts):]
	}
}

// moves returns a line for each record of a file and for each warning, or else the error. A record's line has its type,
// amount and currency, and whichever of some other fields it has.
func moves(t *testing.T, file string, options Options, fields ...string) string {
	t.Helper()
	statement, err := readFile(file, options)
	if err != nil {
		return err.Error()
	}
	records := recordsOf(statement)
	checkBookings(t, records)
	var lines []string
	for _, r := range records {
		line := fmt.Sprint(r.Type, " ", r.AmountMinor, " ", r.Currency)
		values := map[string]any{
			"nonce": r.Nonce, "fee": r.FeeMinor, "was": fmt.Sprint(r.OriginalAmountMinor, r.OriginalCurrency), "reverses": r.Reverses,
			"id": r.SettlementID, "day": r.Booking.Day, "at": r.ChargedAt.Format(time.DateTime), "account": r.Account, "payee": r.Payee,
			"name": r.PayeeName, "text": r.Text, "use": r.UseID, "source": r.Booking.Source,
		}
		for _, name := range slices.Concat([]string{"nonce", "fee", "was", "reverses"}, fields) {
			if value := fmt.Sprint(values[name]); value != "" && value != "0" && value != "false" {
				line += " " + name + "=" + value
			}
		}
		lines = append(lines, withoutNonces.Replace(line))
	}
	return strings.Join(append(lines, statement.Warnings...), "\n")
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != strings.TrimPrefix(want, "\n") {
		t.Errorf("%s: got\n%s\nwant\n%s", what, got, want)
	}
}

// countBookings counts the bookings in some files as reconciliation does: for equal entries, the most different ids that
// one source has shown, or the sum of those counts over the values of one mark, if that is more.
func countBookings(t *testing.T, options Options, files ...string) (total int) {
	t.Helper()
	seen, bySource, byMark := map[[4]string]bool{}, map[[3]string]int{}, map[[2]string]int{}
	for _, file := range files {
		for _, record := range mustRead(t, file, options) {
			b := record.Booking
			for _, each := range append(strings.Fields(b.Marks), "") {
				if id := [4]string{b.Entry, each, b.Source, b.ID}; !seen[id] {
					seen[id] = true
					bySource[[3]string(id[:])]++
					byMark[[2]string(id[:])] = max(byMark[[2]string(id[:])], bySource[[3]string(id[:])])
				}
			}
		}
	}
	byName, most := map[[2]string]int{}, map[string]int{}
	for key, count := range byMark {
		key[1], _, _ = strings.Cut(key[1], ":")
		byName[key] += count
		most[key[0]] = max(most[key[0]], byName[key])
	}
	for _, count := range most {
		total += count
	}
	return total
}

// mapped returns options with a mapping, from pairs as --map takes them.
func mapped(pairs ...string) Options {
	mapping := api.Mapping{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		mapping[key] = append(mapping[key], value)
	}
	return Options{Mapping: mapping}
}
