package httpapi

import (
	"math/big"
	"net/url"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func FuzzAQueryIsRefusedOrCanBePassedOn(f *testing.F) {
	for _, seed := range []string{"", "limit=1000&cursor=Mw&tenant=acme&active", "limit=0", "limit=&active=maybe", "cursor=%ff", "tenant=%00", "version=7", "version=-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		filter, err := readRunFilter(&router.Exchange{Query: query})
		if _, unfit := json.Marshal(filter); !edge.HasCode(err, api.CodeInvalid) && (err != nil || unfit != nil || filter.Limit < 1 || filter.Limit > api.MaxPageSize) {
			t.Errorf("it is read as %+v (%v, %v)", filter, err, unfit)
		}
		version, err := parseVersion("version", query.Get("version"))
		if want, _ := new(big.Int).SetString(query.Get("version"), 10); !edge.HasCode(err, api.CodeInvalid) && (err != nil || (version == nil) != (want == nil) || (want != nil && want.Uint64() != *version)) {
			t.Errorf("the version is read as %v (%v)", version, err)
		}
	})
}
