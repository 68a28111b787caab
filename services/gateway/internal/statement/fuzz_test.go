package statement

import (
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/testbed"
)

// checkedRecords reads a file, and checks that reconciliation would accept each record unchanged. It returns nil for a
// file that is rejected.
func checkedRecords(t *testing.T, file string) []events.Record {
	statement, err := Read(strings.NewReader(file), int64(len(file)), Options{})
	if err != nil {
		if _, typed := errors.AsType[*api.Problem](err); !typed || statement != nil {
			t.Errorf("the refusal is %#v", err)
		}
		return nil
	}
	records := recordsOf(statement)
	if len(records) != statement.Count {
		t.Errorf("%d records are counted as %d", len(records), statement.Count)
	}
	for _, record := range records {
		clean := record.Settlement
		if err := payment.CleanSettlement(&clean); err != nil || clean != record.Settlement {
			t.Errorf("%+v is cleaned to %+v (%v)", record, clean, err)
		}
		testbed.NewLog().Append(events.Reconciliation, &events.SettlementRecorded{Record: record})
	}
	return records
}

func checkAnyPacking(t *testing.T, name, file string) {
	want := checkedRecords(t, file)
	if strings.HasPrefix(file, "PK") || strings.HasPrefix(file, "\xff\xfe") || strings.HasPrefix(file, "\xfe\xff") {
		return // it is packed already, or is UTF-16
	}
	packings := map[string]string{"zipped": zipped(name, file)}
	if !strings.Contains(file, "\r") {
		packings["with Windows line ends"] = strings.ReplaceAll(file, "\n", "\r\n")
	}
	for how, packed := range packings {
		if got := checkedRecords(t, packed); !reflect.DeepEqual(got, want) {
			t.Errorf("%s, it has %+v; want %+v", how, got, want)
		}
	}
}

func FuzzACSVHasTheSameCleanRecordsHoweverItIsPacked(f *testing.F) {
	f.Add(fixture("charges.csv"))
	f.Add("Report\n\nNonce;Amount;Currency;Charged at;Type\n;\"1.249,50 €\";eur;13.12.2026 9:30;charge\nTotal;1;EUR\n")
	f.Add("\ufeffnonce\tamount_minor\tcurrency\n=\"A\"\t1,000\tJPY\n")
	f.Fuzz(func(t *testing.T, file string) { checkAnyPacking(t, "a.csv", file) })
}

func FuzzACamtFileHasTheSameCleanRecordsHoweverItIsPacked(f *testing.F) {
	f.Add(fixture("statement.xml"))
	f.Add(strings.NewReplacer("Stmt>", "Ntfctn>", "camt.053", "camt.054").Replace(fixture("statement.xml")))
	f.Fuzz(func(t *testing.T, file string) {
		if strings.HasPrefix(file, "<") {
			checkAnyPacking(t, "a.xml", file)
		}
	})
}

// Most mutations of a whole file only break its XML, so this one changes the text of a single element.
func FuzzAnyTextInACamtFileIsRefusedOrGivesCleanRecords(f *testing.F) {
	file := fixture("statement.xml")
	texts := regexp.MustCompile(`>([^<\n]+)</`).FindAllStringSubmatchIndex(file, -1)
	for i := range texts {
		f.Add(uint8(i), []string{"", "0", "9999-12-31", "DBIT", "&#9;x", strings.Repeat("é", 200), "9223372036854775807"}[i%7])
	}
	f.Fuzz(func(t *testing.T, place uint8, text string) {
		at := texts[int(place)%len(texts)]
		checkedRecords(t, file[:at[2]]+text+file[at[3]:])
	})
}

func FuzzADamagedZIPIsRefusedOrLosesNoRecord(f *testing.F) {
	intact := zipped("a.csv", fixture("charges.csv"))
	f.Add(uint16(0), []byte{})
	f.Add(uint16(60), []byte{0xff})
	f.Add(uint16(len(intact)-50), []byte{1, 0, 0, 0})
	f.Fuzz(func(t *testing.T, place uint16, damage []byte) {
		file := []byte(intact)
		copy(file[int(place)%len(file):], damage[:min(len(damage), 16)])
		if got, want := checkedRecords(t, string(file)), checkedRecords(t, intact); got != nil && !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v; want %+v", got, want)
		}
	})
}

func FuzzAnAmountKeepsItsDigits(f *testing.F) {
	for _, seed := range []string{"1249.50", "1.249,50 €", "EUR 1 249,5", "(1'249.50)", "1,24,950", "1.2495E+3", "1,234", "$5",
		"1EUR50", "1.5-", "1..5"} {
		f.Add(seed, strings.Contains(seed, ","))
	}
	// The reference takes one number with anything but digits around it.
	oneNumber := regexp.MustCompile(`^[^\d.,]*([\d.,](?:[\d.,'’\p{Zs}]*[\d.,])?)(?:[eE]\+?(\d+))?[^\d.,]*$`)
	f.Fuzz(func(t *testing.T, text string, withComma bool) {
		mark := map[bool]string{true: comma, false: point}[withComma]
		written, err := parseAmount(text, "EUR")
		if err != nil {
			return
		}
		got, err := written.minor(mark, 2)
		if err != nil {
			return
		}
		parts := oneNumber.FindStringSubmatch(text)
		if parts == nil {
			t.Fatalf("it is not one number, and is read as %d cents", got)
		}
		plain := strings.Replace(regexp.MustCompile(`[^\d`+mark+`]`).ReplaceAllString(parts[1], ""), mark, point, 1)
		shift, _ := strconv.Atoi(parts[2])
		if want, err := money.ParseMinor(plain, 2+shift); err != nil || got != want || written.negative != strings.ContainsAny(text, "-−(") {
			t.Errorf("got %d cents, negative %v; want %d (%v)", got, written.negative, want, err)
		}
	})
}

func FuzzATimeComesBackFromEachFormat(f *testing.F) {
	layouts := []string{
		time.RFC3339, "2006-01-02 15:04:05 -0700", "2006/1/2 15:04:05 GMT-07:00", "02.01.2006 15:04:05-07:00", "2/1/2006 3:04:05 PM -07:00",
		"January 2, 2006 at 3:04:05 pm -07:00", "Mon, 2 Jan 2006 15:04:05 -0700", "2-Jan-2006 15:04:05Z07:00", "20060102T15:04:05-0700",
	}
	for i := range layouts {
		f.Add(uint32(1_796_083_200+i*43_200), int8(i*13-48), uint8(i))
	}
	f.Fuzz(func(t *testing.T, seconds uint32, quarters int8, choice uint8) {
		want := time.Unix(int64(seconds), 0).In(time.FixedZone("", int(quarters)%57*15*60))
		text := want.Format(layouts[int(choice)%len(layouts)])
		if got, err := parseTimestamp(text, "dmy"); err != nil || !got.Equal(want) || got.dateOnly || got.day != want.Format(time.DateOnly) {
			t.Errorf("%s is read as %v, on %s (%v)", text, got.Time, got.day, err)
		}
	})
}

func FuzzATimeIsOnTheDayThatItNames(f *testing.F) {
	for _, seed := range []string{"2026-12-01", "13/12/26 9:30 PM", "46357.5", "1796083200", "1 Dec 2026 09:30 UTC", "31.2.2026",
		"2026-12-01 09:30+99:99", "2026-12-01+01:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseTimestamp(text, "")
		if err != nil {
			return
		}
		const day = 24 * time.Hour // and no zone is further than a day and an hour from UTC
		midnight, err := time.Parse(time.DateOnly, got.day)
		if since := got.Sub(midnight); err != nil || since < -day-time.Hour || since > 2*day+time.Hour {
			t.Errorf("it is read as %v, on %q", got.Time, got.day)
		}
		if again, err := parseTimestamp(got.Format(time.RFC3339Nano), ""); err != nil || !again.Equal(got.Time) {
			t.Errorf("%v comes back as %v (%v)", got.Time, again.Time, err)
		}
	})
}
