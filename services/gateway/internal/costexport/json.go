package costexport

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxJSONBytes limits a file with answers of a cost API.
//
//remit:limit Reconciliation | bytes | A provider's bill in JSON
const MaxJSONBytes = 32 << 20

// page is one answer of OpenAI's /v1/organization/costs or Anthropic's /v1/organizations/cost_report. A script may have
// saved only the buckets, so a page can be a bucket too.
type page struct {
	Data    jsontext.Value `json:"data"`
	HasMore bool           `json:"has_more"`
	bucket
}

// bucket is one day. OpenAI gives Unix times, and Anthropic RFC 3339.
type bucket struct {
	StartTime  int64     `json:"start_time"`
	EndTime    int64     `json:"end_time"`
	StartingAt time.Time `json:"starting_at"`
	EndingAt   time.Time `json:"ending_at"`
	Results    []result  `json:"results"`
}

type result struct {
	// Amount is an object with dollars at OpenAI, and a string with cents at Anthropic.
	Amount jsontext.Value `json:"amount"`

	LineItem string `json:"line_item"`

	Currency    string `json:"currency"`
	Model       string `json:"model"`
	CostType    string `json:"cost_type"`
	Description string `json:"description"`
}

// UnmarshalJSONFrom refuses a result without an amount at once, so that a list of empty objects cannot fill the memory.
func (r *result) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plain result
	if err := json.UnmarshalDecode(decoder, (*plain)(r)); err != nil {
		return err
	}
	if len(r.Amount) == 0 {
		return errUsageReport
	}
	return nil
}

var (
	errNoCostReport = errors.New("the JSON is not an answer of OpenAI's or Anthropic's cost API")
	errUsageReport  = errors.New("a result has no amount, as in a report of usage; export the costs")
)

// DetectJSON reports whether a file is JSON, from its first bytes. A title in brackets above a table is not.
func DetectJSON(start []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(start, "[ \t\r\n"), []byte("{"))
}

// HasBuckets tells a cost report from other JSON, such as a ZIP's manifest, by its first bytes.
func HasBuckets(start []byte) bool { return bytes.Contains(start, []byte(`"results"`)) }

// ReadJSON adds a file to the bills. It may hold one page, several in a row, or a list of them. hasMore is true if the
// provider had further pages after the last.
func (b *Bills) ReadJSON(text io.Reader) (hasMore bool, err error) {
	limited := &io.LimitedReader{R: text, N: MaxJSONBytes + 1}
	hasMore, err = b.readPages(limited)
	semantic, isSemantic := errors.AsType[*json.SemanticError](err)
	syntax, isSyntactic := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case limited.N == 0:
		return false, fmt.Errorf("a bill in JSON may have at most %d MiB; export a shorter period", MaxJSONBytes>>20)
	case errors.Is(err, errUsageReport):
		return false, errUsageReport
	case isSyntactic:
		return false, fmt.Errorf("the JSON is malformed or cut short at byte %d", syntax.ByteOffset)
	case isSemantic:
		return false, fmt.Errorf("%w: the value at %.80q has another form", errNoCostReport, semantic.JSONPointer)
	}
	return hasMore, err
}

func (b *Bills) readPages(text io.Reader) (hasMore bool, err error) {
	err = eachObject(text, func(p *page) error {
		hasMore = p.HasMore
		if p.Data == nil {
			return b.addBucket(&p.bucket)
		}
		return eachObject(bytes.NewReader(p.Data), b.addBucket)
	})
	return hasMore, err
}

// eachObject decodes one object at a time, whether the objects are in lists or follow each other.
func eachObject[Object any](text io.Reader, visit func(*Object) error) error {
	decoder := jsontext.NewDecoder(text)
	for {
		if kind := decoder.PeekKind(); kind == '[' || kind == ']' {
			if _, err := decoder.ReadToken(); err != nil {
				return err
			}
			continue
		}
		object := new(Object)
		err := json.UnmarshalDecode(decoder, object)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(object); err != nil {
			return err
		}
	}
}

func (b *Bills) addBucket(day *bucket) error {
	export, err := day.export()
	if err != nil {
		return err
	}
	return b.Add(export)
}

func (b *bucket) export() (*Export, error) {
	export := &Export{Provider: policy.Anthropic, IsExact: true}
	period := Row{Start: b.StartingAt, End: b.EndingAt}
	if b.StartTime != 0 {
		export.Provider = policy.OpenAI
		period = Row{Start: time.Unix(b.StartTime, 0), End: time.Unix(b.EndTime, 0)}
	}
	if period.Start.IsZero() || b.Results == nil {
		return nil, errNoCostReport
	}
	if err := export.Add(period); err != nil {
		return nil, err
	}
	for _, r := range b.Results {
		row, err := r.row(period, export.Provider)
		if err == nil {
			err = export.Add(row)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", period.Start.UTC().Format(time.DateOnly), err)
		}
	}
	return export, nil
}

// row completes a row that has only its period. An amount is taken as it is written, whether as a number or as a string.
func (r *result) row(row Row, provider policy.ModelAPI) (Row, error) {
	if provider == policy.Anthropic {
		row.Item = cmp.Or(r.Model, r.CostType, r.Description)
		row.Amount = strings.Trim(string(r.Amount), `"`)
		row.InCents = true
		row.Currency = r.Currency
		return row, nil
	}
	var amount struct {
		Value    jsontext.Value `json:"value"`
		Currency string         `json:"currency"`
	}
	if err := json.Unmarshal(r.Amount, &amount); err != nil {
		return row, errors.New("an amount is not an object with a value and a currency")
	}
	row.Item = r.LineItem
	row.Amount = strings.Trim(string(amount.Value), `"`)
	row.Currency = amount.Currency
	return row, nil
}
