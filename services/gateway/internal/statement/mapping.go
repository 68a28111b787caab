package statement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// maxMappingValues limits the titles and values of a mapping.
//
//remit:limit Reconciliation | count | Columns and values in a mapping
const maxMappingValues = 200

// mappable lists the fields that a mapping can give a column.
var mappable = []field{
	fieldAmount, fieldAmount + inMinorUnits, fieldDebit, fieldCredit, fieldDirection, fieldCurrency, fieldDate, fieldTime, fieldZone,
	fieldID, fieldNonce, fieldText, fieldPayee, fieldPayeeAccount, fieldAccount, fieldStatus, fieldType, fieldFee, fieldFee + inMinorUnits,
	fieldOriginal, fieldOriginal + inMinorUnits, fieldOriginalCurrency, fieldRate, fieldTask, fieldUse, fieldMerchant,
}

// fieldAliases has other names that people give to fields.
var fieldAliases = map[string]field{"id": fieldID, "date": fieldDate, "description": fieldText, "payee_name": fieldPayee}

// parseMapping reads a user's mapping as a partial layout; see layout.with.
func parseMapping(mapping api.Mapping) (*layout, error) {
	parsed := &layout{columns: map[field][]string{}, values: map[field]map[string]string{}}
	count := 0
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		for _, value := range mapping[key] {
			count++
			if count > maxMappingValues {
				return nil, fmt.Errorf("the mapping has more than %d columns and values", maxMappingValues)
			}
			if err := parsed.set(strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)); err != nil {
				return nil, fmt.Errorf("the mapping %.60q %w", key+"="+value, err)
			}
		}
	}
	return parsed, nil
}

// set applies one line of a mapping.
func (l *layout) set(key, value string) error {
	name, meaning, isValue := strings.Cut(key, ".")
	of := field(name)
	if alias, found := fieldAliases[name]; found {
		of = alias
	}
	switch {
	case key == "charges" && value != negative && value != positive:
		return errors.New("must say negative or positive")
	case key == "charges":
		l.charges = value
	case !slices.Contains(mappable, of):
		return fmt.Errorf("names no field; the fields are %s", strings.Trim(fmt.Sprint(mappable), "[]"))
	case isValue:
		return l.setValue(of, meaning, value)
	case value == "": // The field is not read, whatever the header has.
		l.columns[of] = []string{}
	case of == fieldCurrency && isCurrency(value):
		l.currency, l.columns[of] = value, []string{}
	case table.Key(value) == "":
		return errors.New("must name a column by a title that has a letter or a digit")
	default:
		l.columns[of] = append(l.columns[of], value)
	}
	return nil
}

func (l *layout) setValue(of field, meaning, value string) error {
	meanings := slices.Collect(maps.Values(commonValues[of]))
	if of == fieldType {
		meanings = append(meanings, skipped)
	}
	slices.Sort(meanings)
	switch {
	case len(meanings) == 0:
		return errors.New("gives a value, which only status, direction and type can have")
	case !slices.Contains(meanings, meaning):
		return fmt.Errorf("must have one of these after the point: %s", strings.Join(slices.Compact(meanings), ", "))
	case l.values[of] == nil:
		l.values[of] = map[string]string{}
	}
	l.values[of][valueKey(value)] = meaning
	return nil
}

func isCurrency(code string) bool {
	_, known := money.Digits(code)
	return known
}
