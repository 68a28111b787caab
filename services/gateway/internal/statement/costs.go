package statement

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/costexport"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// costLayouts describes the cost exports of the providers' consoles. Both have dollars, unlike Anthropic's API.
var costLayouts = []*layout{
	{name: string(policy.OpenAI), columns: map[field][]string{
		fieldDate: {"start_time", "start_time_iso"}, fieldPeriodEnd: {"end_time", "end_time_iso"},
		fieldAmount: {"amount_value"}, fieldCurrency: {"amount_currency"}, fieldItem: {"line_item"},
	}},
	{name: string(policy.Anthropic), columns: map[field][]string{
		fieldDate: {"usage_date_utc"}, fieldAmount: {"cost_usd"}, fieldItem: {"model", "model_version", "cost_type"},
	}},
}

// The fields that only a cost export has.
const (
	fieldPeriodEnd field = "period_end"
	fieldItem      field = "item"
)

// notApplicable is what Anthropic's console writes in an empty cell.
const notApplicable = "--"

// readCostJSON reads a member as answers of a provider's cost API.
func (r *reader) readCostJSON(m member) error {
	if err := r.use(wholeFileCopies * int(min(m.size, costexport.MaxJSONBytes))); err != nil {
		return err
	}
	r.startReport("cost_api", position{})
	return r.withText(m, true, func(text *bufio.Reader) error {
		hasMore, err := r.Bills.ReadJSON(text)
		if hasMore {
			r.warnf("the provider has more pages after this one, so later days may be missing")
		}
		return err
	})
}

// costTable reads the rows of one cost export.
type costTable struct {
	*header
	// mark is the table's decimal mark, and order is its order of day and month. Each is "" if no row has shown it.
	mark, order string
	export      costexport.Export
}

// readCostTable reads a table as a provider's cost export. It returns table.ErrNoHeader if it is not one.
func (r *reader) readCostTable(read table.Reader) error {
	t := &costTable{mark: map[string]string{"point": point, "comma": comma}[r.Decimal], order: r.Dates}
	pass := func(visit func(*row) error) error {
		return read(table.Visitor{Header: t.offer, Row: func(each table.Row) error { return visit(&row{each, t.header}) }})
	}
	if err := pass(t.survey); err != nil {
		return err
	}
	t.export.Provider = policy.ModelAPI(t.name)
	r.startReport(t.name, position{})
	if err := pass(t.addRow); err != nil {
		return err
	}
	if t.export.IsEmpty() {
		r.warnf("the cost export has no rows, so there is nothing to compare")
	}
	return r.Bills.Add(&t.export)
}

var errUsageExport = errors.New("this is a provider's export of usage, which has no costs; export the costs")

// offer is a table.Visitor's Header.
func (t *costTable) offer(line table.Row) (accepted bool, _ error) {
	h := new(header)
	for _, title := range line.Cells {
		h.keys = append(h.keys, table.Key(title))
	}
	for _, h.layout = range costLayouts {
		repeated := h.locate()
		if !h.has(fieldDate) || !h.has(fieldAmount) {
			continue
		}
		if repeated >= 0 {
			return false, fmt.Errorf("the header has the column %.30q twice", line.Cells[repeated])
		}
		t.header = h
		return true, nil
	}
	if h.hasTitle("usage_output_tokens") || h.hasTitle("num_model_requests") {
		return false, errUsageExport
	}
	return false, nil
}

// survey takes the decimal mark and the date order from the first rows that show them.
func (t *costTable) survey(r *row) error {
	t.order = cmp.Or(t.order, dateOrderOf(r.cell(fieldDate)))
	if written, err := parseAmount(r.cell(fieldAmount), "USD"); err == nil {
		t.mark = cmp.Or(t.mark, written.mark())
	}
	return nil
}

func (t *costTable) addRow(r *row) error {
	if r.isTotal() {
		return nil
	}
	start, err := parseTimestamp(r.cell(fieldDate), t.order)
	if err != nil {
		return err
	}
	added := costexport.Row{Start: start.Time, Currency: r.cell(fieldCurrency)}
	if text := r.cell(fieldPeriodEnd); text != "" {
		end, err := parseTimestamp(text, t.order)
		if err != nil {
			return err
		}
		added.End = end.Time
	}
	isFilled := func(index int) bool { return r.Cell(index) != "" && r.Cell(index) != notApplicable }
	if at := slices.IndexFunc(r.indexes[fieldItem], isFilled); at >= 0 {
		added.Item = r.Cell(r.indexes[fieldItem][at])
	}
	if slices.ContainsFunc(r.indexes[fieldAmount], isFilled) {
		if added.Amount, err = t.decimalOf(r); err != nil {
			return fmt.Errorf("the amount %.40q %w", r.cell(fieldAmount), err)
		}
	}
	return t.export.Add(added)
}

// tinyAmount matches an amount with a negative exponent, which no statement has and a bill often does.
var tinyAmount = regexp.MustCompile(`^-?\d+([.,]\d+)?[eE]-\d+$`)

// decimalOf returns a row's amount with a decimal point, and without a currency or marks between thousands.
func (t *costTable) decimalOf(r *row) (string, error) {
	text := r.cell(fieldAmount)
	if tinyAmount.MatchString(text) {
		return strings.Replace(text, comma, point, 1), nil
	}
	written, err := parseAmount(text, "USD")
	if err != nil {
		return "", err
	}
	mark := t.mark
	if mark == "" && (r.Separator == ',' || r.Separator == 0) && !strings.Contains(written.digits, comma) {
		mark = point // as the provider wrote it
	}
	if mark == "" && strings.ContainsAny(written.digits, point+comma) {
		return "", errAmbiguousMark
	}
	mark = cmp.Or(mark, point)
	integer, fraction, _ := strings.Cut(written.digits, mark)
	if withThousands.MatchString(integer) {
		integer = strings.ReplaceAll(integer, otherMark(mark), "")
	}
	if strings.ContainsAny(integer+fraction, point+comma) {
		return "", fmt.Errorf("is no number with the decimal mark %q, which the file uses", mark)
	}
	decimal := cmp.Or(integer, "0") + point + fraction
	if written.negative {
		return "-" + decimal, nil
	}
	return decimal, nil
}
