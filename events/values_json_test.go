package events_test

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// A field that is added to either type fails this test until its encoder writes it.
func TestListsWithTheirOwnEncodersAreWrittenAsTheirTagsSay(t *testing.T) {
	var value events.Value
	var left api.Remaining
	random := rand.New(rand.NewPCG(1, 2))
	testbed.Fill(random, reflect.ValueOf(&value).Elem(), 10)
	testbed.Fill(random, reflect.ValueOf(&left).Elem(), 10)
	const awkward = "a \"b\" \\ <é>\n"
	values := []events.Value{value, {}, {ValueName: events.ValueName{Path: awkward}, Number: api.Unit / 4}}
	limits := []api.Remaining{left, {}, {Name: awkward, RemainingUSD: new(api.USD(0)), RemainingSum: new(api.Unit / 4)}}
	for length := range len(values) + 1 {
		own := testbed.Must(json.Marshal([]any{events.Values(values[:length]), api.Limits(limits[:length])}))
		byTags := testbed.Must(json.Marshal([]any{values[:length], limits[:length]}))
		if string(own) != string(byTags) {
			t.Errorf("got  %s\nwant %s", own, byTags)
		}
	}
}
