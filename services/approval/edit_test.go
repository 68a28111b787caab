package approval

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

func FuzzAFormChangesAnArgumentToWhatWasTypedAndNoOther(f *testing.F) {
	const current = `{"subject":"Printer","copies":2,"to":["a"],"order":9007199254740993}`
	for _, seed := range [][2]string{
		{"subject", "Printer"}, {"subject", `", "copies": 9`}, {"subject", "5"}, {"body", "new\nlines"},
		{"copies", "3.0"}, {"copies", "three"}, {"to", `["a"], "x": 1`}, {"order", "9007199254740993"}, {"copies", ""},
	} {
		f.Add(current, seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, current, name, typed string) {
		if _, err := arguments.Parse([]byte(current)); err != nil {
			return
		}
		before := preview.Members([]byte(current))[name]
		changed, err := formChanges([]byte(current), map[string]string{name: typed})
		after, isChanged := changed[name]
		var text string
		_, refused := errors.AsType[*api.Problem](err)
		switch {
		case typed == preview.Text(before):
			if err != nil || len(changed) > 0 {
				t.Errorf("a field that was left alone gives %s (%v)", changed, err)
			}
		case refused: // text that does not fit the argument may be refused
		case err != nil || !isChanged || len(changed) != 1 || !json.Valid(after):
			t.Errorf("the changes are %s (%v)", changed, err)
		case !argumentOf(name, before).IsJSON:
			if json.Unmarshal(after, &text) != nil || text != typed {
				t.Errorf("the text becomes %s", after)
			}
		default:
			want, _ := arguments.Canonical([]byte(typed))
			if !json.Valid([]byte(typed)) || !bytes.Equal(after, want) {
				t.Errorf("%s becomes %s", before, after)
			}
		}
	})
}
