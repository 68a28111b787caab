package statement

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

var (
	// mt940Start matches the fields of the account and of the opening balance, or of an MT942's floor limit.
	mt940Start = regexp.MustCompile(`(?ms)^\s*:25P?:.*^\s*:(60[FM]?|34F):`)
	// mt940Tag matches the start of a field. A message's header may be on the same line as its first field.
	mt940Tag = regexp.MustCompile(`^(?:.*\{4:)?[\s\x01]*:(20|21|25P?|28C?|34F|6[02][FM]?|61|64|65|86|NS):`)
	// mt940Balance captures a balance's direction, currency and amount.
	mt940Balance = regexp.MustCompile(`^([CD]) ?\d{6} ?([A-Z]{3})? ?(\d+[,.]?\d*)`)
	// mt940Line captures a statement line's value date, booking date, direction, amount, type and references. The
	// letter that may follow the direction is the last of the currency's code.
	mt940Line = regexp.MustCompile(`^(\d{6})(\d{4}| {4})?(R?[CD])[A-Z]? ?(\d*[,.]?\d*)([A-Z][A-Z\d ]{0,3})(.*)$`)
)

// mt940Reader restates MT940 statements as camt reports and entries, which have a place for everything in them.
type mt940Reader struct {
	camt camtReader
	// tag, line and lines are those of the field that is being read.
	tag   string
	line  int
	lines []string

	report report
	// currency is that of the opening balance. It is "" outside a statement's lines.
	currency string
	// entry waits for its :86: fields, whose lines are in information. It is nil if there is none.
	entry       *entry
	information []string
	// held has the entries that wait for the closing balance, and heldBytes is about their size.
	held      []*entry
	heldBytes int
}

const (
	mt940Kind = "mt940"
	// maxHeldBytes limits the entries that wait for the closing balance. Past it, they are booked without that balance.
	maxHeldBytes = 1 << 20
)

// release books the entries that are held.
func (m *mt940Reader) release() error {
	for _, each := range m.held {
		if err := m.camt.addEntry(&m.report, each); err != nil {
			return table.AtLine(each.line, err)
		}
	}
	m.held, m.heldBytes = nil, 0
	return nil
}

func (r *reader) readMT940(text *bufio.Reader) error {
	m := &mt940Reader{camt: camtReader{reader: r}}
	limiter := &table.Limiter{Reader: text}
	lines := bufio.NewReader(limiter)
	for number := 1; ; number++ {
		line, readErr := lines.ReadString('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return table.AtLine(number, readErr)
		}
		line = strings.TrimSuffix(line, "\n")
		if tag := mt940Tag.FindStringSubmatch(line); tag != nil && m.expects(tag[1]) {
			if err := m.endField(); err != nil {
				return err
			}
			m.tag, m.line, m.lines = tag[1][:2], number, nil
			m.report.continues = tag[1] == "62M"
			line = line[len(tag[0]):]
			if m.tag != "86" { // All the information of one statement line is one unit.
				limiter.EndUnit()
			}
		}
		m.lines = append(m.lines, line)
		m.heldBytes += len(line)
		if readErr == nil {
			continue
		}
		if err := m.endField(); err != nil || m.currency == "" {
			return err
		}
		return table.AtLine(number, errNoClosingBalance)
	}
}

var errNoClosingBalance = errors.New("a statement has no closing balance (:62F:), so the file may be cut short")

// expects reports whether a tag can start a field here. A text that wraps within a time of day can look like :20:.
func (m *mt940Reader) expects(tag string) bool {
	return m.tag != "86" || m.currency == "" || tag[0] != '2'
}

func (m *mt940Reader) endField() error {
	if m.entry != nil && m.tag != "86" && m.tag != "NS" {
		m.entry.describe(m.information)
		m.held = append(m.held, m.entry)
		m.heldBytes += detailMemory
		m.entry, m.information = nil, nil
	}
	if m.tag == "" {
		return nil
	}
	if err := m.readField(strings.TrimSpace(m.lines[0])); err != nil {
		return table.AtLine(m.line, err)
	}
	if m.tag != "62" && m.heldBytes <= maxHeldBytes {
		return nil
	}
	if err := m.release(); err != nil || m.tag != "62" {
		return err
	}
	return m.camt.endReport(&m.report)
}

func (m *mt940Reader) readField(value string) error {
	switch m.tag {
	case "20":
		m.report.id, m.report.page = value, ""
	case "25":
		m.report.account = value
	case "28":
		_, m.report.page, _ = strings.Cut(value, "/")
	case "34":
		return errors.New("this is an MT942, whose lines need not be booked; import the day's MT940")
	case "60":
		return m.open(value)
	case "61":
		return m.readLine(value)
	case "86":
		if m.entry != nil {
			m.information = append(m.information, m.lines...)
		}
	case "62":
		closing, err := parseBalance("CLBD", value, m.currency)
		if err != nil {
			return err
		}
		m.report.balances = append(m.report.balances, closing)
		m.currency = ""
	}
	return nil
}

func (m *mt940Reader) open(value string) error {
	if m.currency != "" {
		return errNoClosingBalance
	}
	opening, err := parseBalance("OPBD", value, "")
	m.currency = opening.amount.currency
	m.report.kind, m.report.balances = mt940Kind, []balance{opening}
	m.report.account = m.camt.asIBAN(m.report.account, m.currency)
	return err
}

// parseBalance reads a balance. currency stands in if the balance names none.
func parseBalance(code, value, currency string) (balance, error) {
	parts := mt940Balance.FindStringSubmatch(value)
	if parts == nil || cmp.Or(parts[2], currency) == "" {
		return balance{}, fmt.Errorf("%.40q is no balance such as C261201EUR1250,00", value)
	}
	return balance{code: code, direction: mt940Direction(parts[1]), amount: swiftAmount(parts[3], cmp.Or(parts[2], currency))}, nil
}

func swiftAmount(value, currency string) amount {
	return amount{strings.Replace(value, comma, point, 1), currency}
}

// mt940Direction returns which way money moves. RC is the reversal of a credit, and so a debit.
func mt940Direction(mark string) string {
	if mark == "D" || mark == "RC" {
		return debit
	}
	return credit
}

// readLine starts an entry from a field :61:.
func (m *mt940Reader) readLine(value string) error {
	parts := mt940Line.FindStringSubmatch(value)
	switch {
	case m.currency == "":
		return errors.New("a statement line comes before its opening balance (:60F:)")
	case parts == nil:
		return fmt.Errorf("%.40q is no statement line such as 2612011201D125,00NTRFNONREF", value)
	}
	day, err := bookingDay(parts[1], strings.TrimSpace(parts[2]))
	if err != nil {
		return err
	}
	ours, banks, _ := strings.Cut(parts[6], "//")
	m.entry = &entry{
		line: m.line, amount: swiftAmount(parts[4], m.currency), direction: mt940Direction(parts[3]), reversal: parts[3][0] == 'R',
		bookedAt: day, bankReference: strings.TrimSpace(banks),
		description: description{proprietary: parts[5], info: strings.TrimSpace(strings.Join(m.lines[1:], " "))},
		details:     []detail{{paymentInfo: strings.TrimSpace(ours), isReturn: parts[5][1:] == "RTI"}},
	}
	return nil
}

// bookingDay returns the day of a statement line. Its booking date is optional, and has no year: near New Year, it may
// be in the year before or after the value date.
func bookingDay(valueDate, bookingDate string) (string, error) {
	year, month := 2000+number(valueDate[:2]), number(valueDate[2:4])
	if year >= 2080 {
		year -= 100
	}
	written := cmp.Or(bookingDate, valueDate[2:])
	year += (month - number(written[:2])) / 7
	day, err := time.Parse("20060102", fmt.Sprint(year)+written)
	if err != nil && (written == "0229" || written == "0230") { // Some banks give every month 30 days.
		day, err = time.Date(year, time.March, 0, 0, 0, 0, 0, time.UTC), nil
	}
	if err != nil {
		return "", fmt.Errorf("%s%s is no date", valueDate, bookingDate)
	}
	return day.Format(time.DateOnly), nil
}
