package api

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits lists what each limit that applies to a call has left.
type Limits []Remaining

// MarshalJSONTo writes the JSON that the fields' tags describe. It avoids reflection, because every decision encodes
// the list twice: for the log, and for its caller.
func (all Limits) MarshalJSONTo(encoder *jsontext.Encoder) (err error) {
	text := append(encoder.AvailableBuffer(), '[')
	for i, left := range all {
		if i > 0 {
			text = append(text, ',')
		}
		text, err = jsontext.AppendQuote(append(text, `{"name":`...), left.Name)
		if err != nil {
			return err
		}
		text = appendAmount(text, `,"remaining_usd":`, left.RemainingUSD, Dollar)
		text = appendCount(text, `,"remaining_calls":`, left.RemainingCalls)
		text = appendCount(text, `,"remaining_loop_depth":`, left.RemainingLoopDepth)
		text = appendAmount(text, `,"remaining_sum":`, left.RemainingSum, Unit)
		text = appendCount(text, `,"remaining_repeats":`, left.RemainingRepeats)
		text = append(text, '}')
	}
	return encoder.WriteValue(append(text, ']'))
}

func appendAmount[Amount USD | Quantity](text []byte, member string, amount *Amount, one Amount) []byte {
	if amount == nil {
		return text
	}
	text = append(append(text, member...), '"')
	return append(appendDecimal(text, int64(*amount), uint64(one)), '"')
}

func appendCount(text []byte, member string, count *int64) []byte {
	if count == nil {
		return text
	}
	return strconv.AppendInt(append(text, member...), *count, 10)
}
