package payment

import (
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// Memo is what an agent says about a purchase in its own words. It is a payload, so no event may hold it.
type Memo struct {
	Memo           string `json:"memo,omitempty"`
	OrderReference string `json:"order_reference,omitempty"`
}

// IsZero reports whether the purchase has neither a memo nor an order reference.
func (m Memo) IsZero() bool { return m == Memo{} }

// Check returns an *api.Problem unless both texts are within their limits. The problem quotes neither.
func (m Memo) Check() error {
	switch {
	case !utf8.ValidString(m.Memo):
		return api.CodeInvalid.Problemf("memo must be UTF-8 text")
	case utf8.RuneCountInString(m.Memo) > api.MaxMemoLength:
		return api.CodeInvalid.Problemf("memo is longer than %d characters", api.MaxMemoLength)
	case !ident.IsPrintable(m.OrderReference):
		return api.CodeInvalid.Problemf("order_reference must be one line of text, without control characters")
	case utf8.RuneCountInString(m.OrderReference) > api.MaxOrderReferenceLength:
		return api.CodeInvalid.Problemf("order_reference is longer than %d characters", api.MaxOrderReferenceLength)
	default:
		return nil
	}
}

// Arguments returns a purchase as the JSON object that stands for its arguments. An approver votes on the hash of these
// bytes, and the log holds that hash, so their form must not change. An empty memo adds nothing to them.
func Arguments(taskID string, purchase api.Purchase, memo Memo) []byte {
	// None of these can fail, since every text has been checked or was decoded from JSON.
	task, _ := json.Marshal(taskID)
	terms, _ := json.Marshal(purchase)
	object := fmt.Appendf(nil, `{"task_id":%s,%s`, task, terms[1:])
	if memo.IsZero() {
		return object
	}
	texts, _ := json.Marshal(memo)
	return fmt.Appendf(object[:len(object)-1], ",%s", texts[1:])
}
