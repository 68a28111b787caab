package ident

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
)

func FuzzAValidIDSurvivesJSONAndAPath(f *testing.F) {
	for _, seed := range []string{
		"run-1", "a/b", "..", "/", "//", "a/../b", "%2e", "é ?#", "\x00", "\xff", "\u0085", NewSecret(), strings.Repeat("x", MaxLength+1),
	} {
		f.Add(seed)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/runs/{id}/calls", func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write([]byte(r.PathValue("id"))) })
	f.Fuzz(func(t *testing.T, id string) {
		if err := RequireInPath("run_id", id); err != nil {
			if _, typed := errors.AsType[*api.Problem](err); !typed || strings.Contains(err.Error(), api.SecretPrefix) {
				t.Errorf("the refusal is %#v", err)
			}
			return
		}
		var decoded string
		if encoded, _ := json.Marshal(id); json.Unmarshal(encoded, &decoded) != nil || decoded != id || len(id) > MaxLength {
			t.Errorf("JSON gives it back as %q", decoded)
		}
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/runs/"+url.PathEscape(id)+"/calls", nil))
		if answer.Body.String() != id {
			t.Errorf("a path gives it back as %d %q", answer.Code, answer.Body)
		}
	})
}

func FuzzIDsSortByTheTimeInThem(f *testing.F) {
	f.Add(uint64(0), uint64(1))
	f.Add(uint64(1_800_000_000_000), uint64(1<<48-1))
	f.Fuzz(func(t *testing.T, first, second uint64) {
		const bits = 1<<48 - 1
		earlier, later := time.UnixMilli(int64(min(first&bits, second&bits))), time.UnixMilli(int64(max(first&bits, second&bits)))
		a, b := NewAt("call_", earlier), NewAt("call_", later)
		if !TimeOf(a).Equal(earlier) || !TimeOf(b).Equal(later) || (earlier.Before(later) && a >= b) {
			t.Errorf("%s is of %v, and %s of %v", a, TimeOf(a), b, TimeOf(b))
		}
	})
}
