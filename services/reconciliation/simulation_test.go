package reconciliation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// movement is money that really moved. The simulation's second model is a list of these, and plain sums over it.
type movement struct {
	kind api.SettlementType
	// letter stands for its token, and is "" if it has none.
	letter string
	// minor includes fee.
	minor, fee int64
}

// world is what really happened on an account.
type world struct {
	random *rand.Rand
	// redeemed is each token's one use, and bookings are the bank's, each with one movement or a batch of them.
	redeemed map[string]int64
	bookings [][]movement
	days     []string
}

// newWorld draws from few amounts and two days, so that many bookings look alike. A batch's parts are in hundreds and
// a single booking's amount is not, since no report could tell a part from an equal booking that names no token.
func newWorld(random *rand.Rand) *world {
	w := &world{random: random, redeemed: map[string]int64{}}
	letters := strings.Split("ABCDEFGHIJKLMNOPQRSTUVWXY", "")
	pay := func(minor int64) string {
		letter := letters[len(w.redeemed)]
		w.redeemed[letter] = minor
		return letter
	}
	for range 2 + random.IntN(7) {
		single := 1010 * (1 + random.Int64N(2))
		switch random.IntN(9) {
		case 0:
			w.book(movement{kind: api.Charge, letter: pay(single), minor: single})
		case 1:
			w.book(movement{kind: api.Charge, letter: pay(single - 10), minor: single, fee: 10})
		case 2: // charged twice
			twice := movement{kind: api.Charge, letter: pay(single), minor: single}
			w.book(twice)
			w.book(twice)
		case 3: // captured in two parts
			letter := pay(single + 1010)
			w.book(movement{kind: api.Charge, letter: letter, minor: single})
			w.book(movement{kind: api.Charge, letter: letter, minor: 1010})
		case 4: // sent back, perhaps with too much
			letter := pay(single)
			w.book(movement{kind: api.Charge, letter: letter, minor: single})
			w.book(movement{kind: api.Return, letter: letter, minor: 1010 * (1 + random.Int64N(2))})
		case 5, 6:
			w.book(movement{kind: pickOf(random, api.Charge, api.OtherDebit, api.Fee, api.Credit), minor: single})
		default:
			var batch []movement
			for range 2 + random.IntN(2) {
				part := movement{kind: pickOf(random, api.Charge, api.Charge, api.Charge, api.OtherDebit), minor: 100 * (1 + random.Int64N(2))}
				if part.kind == api.Charge && random.IntN(4) > 0 {
					part.letter = pay(part.minor)
				}
				batch = append(batch, part)
			}
			batch = append(batch, movement{kind: api.Fee, minor: 1})
			w.book(batch...)
		}
	}
	return w
}

func pickOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (w *world) book(movements ...movement) {
	w.bookings = append(w.bookings, movements)
	w.days = append(w.days, pickOf(w.random, "2026-01-30", "2026-01-31"))
}

// outcome is what the books must come to.
type outcome struct {
	Books map[api.SettlementType]int64
	Spent map[string]int64
	// Unauthorized adds up the open exceptions without a token, and Flagged lists the other open ones.
	Unauthorized int64
	Flagged      []string
}

func (w *world) expected() outcome {
	want := outcome{Books: map[api.SettlementType]int64{}, Spent: map[string]int64{}}
	charged, returned := map[string]int64{}, map[string]int64{}
	for _, m := range slices.Concat(w.bookings...) {
		want.Books[m.kind] += m.minor - m.fee
		if m.fee > 0 {
			want.Books[api.Fee] += m.fee
		}
		switch {
		case m.letter == "" && m.kind == api.Charge:
			want.Unauthorized += m.minor
		case m.kind == api.Charge:
			charged[m.letter] += m.minor - m.fee
			want.Spent[m.letter] += m.minor
		case m.kind == api.Return:
			returned[m.letter] += m.minor
		}
	}
	for letter, redeemed := range w.redeemed {
		want.Spent[letter] = max(want.Spent[letter]-returned[letter], 0)
		if charged[letter] > redeemed {
			want.Flagged = append(want.Flagged, letter+" duplicate_charge")
		}
		if returned[letter] > charged[letter] {
			want.Flagged = append(want.Flagged, letter+" refund_above_charge")
		}
	}
	slices.Sort(want.Flagged)
	return want
}

// word returns a movement as a report has it. A vague report may leave out what the movement is for, or its fee.
func (w *world) word(m movement, day string, vague bool) events.Record {
	part := record("", m.kind, m.letter, m.minor, withFee(m.fee))
	part.Booking.Day = day
	if m.kind == api.OtherDebit {
		part.Type, part.Payee = api.Charge, landlordIBAN
	}
	if m.letter != "" && w.random.IntN(3) == 0 {
		part.Nonce, part.Text = "INVOICE-1", "paid "+strings.ToLower(nonce(m.letter))
	}
	switch {
	case vague && w.random.IntN(3) == 0:
		return unexplained(part, m.minor)
	case vague && w.random.IntN(2) == 0:
		part.FeeMinor = 0
	}
	return part
}

func unexplained(like events.Record, minor int64) events.Record {
	part := debit("", minor)
	part.Booking.Day = like.Booking.Day
	if like.Type == api.Return || like.Type == api.Credit {
		part.Type = api.Credit
	}
	return part
}

// report returns one booking as a source reports it. A vague report may join its parts, or list its payments singly.
func (w *world) report(source string, at int, vague bool) []events.Record {
	var parts []events.Record
	for _, m := range w.bookings[at] {
		parts = append(parts, w.word(m, w.days[at], vague))
	}
	w.random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	if source == "singles" {
		var singles []events.Record
		for i, m := range w.bookings[at] {
			if m.letter != "" {
				singles = append(singles, entry(source, fmt.Sprint(at, "-", i), w.word(m, w.days[at], false))...)
			}
		}
		return singles
	}
	for vague && len(parts) > 1 && w.random.IntN(2) == 0 {
		parts = append(parts[2:], unexplained(parts[0], parts[0].AmountMinor+parts[1].AmountMinor))
	}
	return entry(source, fmt.Sprint(at), parts...)
}

// files returns the reports in a random order, cut into files. One source reports every booking fully. The others, and
// that one too, also report some vaguely, and some reports come twice.
func (w *world) files() (files [][]events.Record) {
	var reports [][]events.Record
	for at := range w.bookings {
		reports = append(reports, w.report("statement", at, false))
		for range w.random.IntN(5) {
			report := w.report(pickOf(w.random, "statement", "notification", "export", "singles"), at, true)
			reports = append(reports, slices.Repeat([][]events.Record{report}, 1+w.random.IntN(2))...)
		}
	}
	w.random.Shuffle(len(reports), func(i, j int) { reports[i], reports[j] = reports[j], reports[i] })
	for some := range slices.Chunk(reports, 1+w.random.IntN(6)) {
		files = append(files, slices.Concat(some...))
	}
	return files
}

func (f *fixture) outcome(w *world) outcome {
	got := outcome{Books: f.books(), Spent: map[string]int64{}}
	for letter := range w.redeemed {
		got.Spent[letter] = f.spent(letter)
	}
	for _, id := range f.openIDs() {
		if e := f.exceptions.byID[id]; e.Kind == api.UnauthorizedCharge {
			got.Unauthorized += e.AmountMinor
		} else {
			got.Flagged = append(got.Flagged, fmt.Sprint(e.Nonce[:1], " ", e.Kind))
		}
	}
	slices.Sort(got.Flagged)
	return got
}

// tryOut returns the counts of a dry run of a file.
func (f *fixture) tryOut(file []events.Record) (counts api.Reconciled) {
	trial := newDryRun(testSettings)
	sent := f.prepare(sender{by: events.Actor{KeyID: "k"}, rail: api.RailBank}, file)
	for i := range sent.records {
		testbed.Must(trial.book(f.state, sent.sender, &sent.records[i], &counts, f.Now))
	}
	return counts
}

func TestTheBooksComeOutTheSameInAnyOrderRepeatedSplitAndReworded(t *testing.T) {
	for seed := range uint64(200) {
		w := newWorld(rand.New(rand.NewPCG(seed, 0)))
		f := newFixture(t)
		for _, letter := range slices.Sorted(maps.Keys(w.redeemed)) {
			f.pay(letter, w.redeemed[letter])
		}
		files := w.files()
		for _, file := range files {
			if foreseen, counts := f.tryOut(file), f.post(file...); !reflect.DeepEqual(foreseen, counts) {
				t.Fatalf("seed %d: a dry run gave %+v, and the import %+v", seed, foreseen, counts)
			}
			switch w.random.IntN(10) {
			case 0:
				f.restart()
			case 1, 2, 3, 4, 5:
				f.commitDue()
			}
		}
		f.commitDue()
		if got, want := f.outcome(w), w.expected(); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d, with the bookings %v on %v:\n got %+v\nwant %+v", seed, w.bookings, w.days, got, want)
		}
		commits := len(f.Commits)
		f.settle(slices.Concat(files...)...)
		if len(f.Commits) != commits {
			t.Fatalf("seed %d: importing every file again has written to the log", seed)
		}
	}
}
