package gateway

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	quickjson "github.com/goccy/go-json/v2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestBothJSONLibrariesWriteEveryAnswerAndClaimAlike(t *testing.T) {
	types := []any{api.Permit{}, api.SpendToken{}}
	for _, route := range Routes() {
		if route.Reply != nil {
			types = append(types, route.Reply)
		}
	}
	for _, empty := range types {
		for _, sample := range testbed.Samples(reflect.TypeOf(empty)) {
			want, wantErr := json.Marshal(sample)
			if got, err := quickjson.Marshal(sample); (err == nil) != (wantErr == nil) || (err == nil && !bytes.Equal(got, want)) {
				t.Fatalf("a %T is written as\n%s (%v)\nwant\n%s (%v)", empty, got, err, want, wantErr)
			}
		}
	}
}
