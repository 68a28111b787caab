package events

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// MarshalJSONTo writes the JSON that the fields' tags describe. It avoids reflection, because the list is part of every
// decision under a rule on arguments.
func (all Values) MarshalJSONTo(encoder *jsontext.Encoder) (err error) {
	text := append(encoder.AvailableBuffer(), '[')
	member := func(name, value string) {
		var quoteErr error
		text, quoteErr = jsontext.AppendQuote(append(text, name...), value)
		err = cmp.Or(err, quoteErr)
	}
	for i, value := range all {
		if i > 0 {
			text = append(text, ',')
		}
		member(`{"path":`, value.Path)
		member(`,"as":`, string(value.As))
		if value.Digest != "" {
			member(`,"digest":`, value.Digest)
		}
		if value.Number != 0 {
			member(`,"number":`, value.Number.String())
		}
		if value.Fault != "" {
			member(`,"fault":`, string(value.Fault))
		}
		text = append(text, '}')
	}
	if err != nil {
		return err
	}
	return encoder.WriteValue(append(text, ']'))
}
