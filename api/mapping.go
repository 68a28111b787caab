package api

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Mapping says how to read a table whose layout Remit does not know. A key is one of these:
//
//   - a field, such as amount, with the titles of its columns. The field currency may have a code, such as EUR, instead;
//   - a meaning, such as status.skipped or type.fee, with the values that have it;
//   - charges, with negative or positive: the sign of money that goes out;
//   - decimal, dates or encoding, with the value that the import's option of that name would have.
//
// In JSON, a single title or value need not be in a list.
type Mapping map[string][]string

// ParseMapping reads a mapping from JSON.
func ParseMapping(text []byte) (Mapping, error) {
	malformed := errors.New(`a mapping must be a JSON object of texts or lists of texts, such as {"amount": "Betrag"}`)
	var written map[string]jsontext.Value
	if json.Unmarshal(text, &written) != nil {
		return nil, malformed
	}
	mapping := Mapping{}
	for key, value := range written {
		values := []string{""}
		if json.Unmarshal(value, &values[0]) != nil && json.Unmarshal(value, &values) != nil {
			return nil, malformed
		}
		mapping[key] = values
	}
	return mapping, nil
}
