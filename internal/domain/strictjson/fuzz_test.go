package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

const secret = api.SecretPrefix + "0canary0"

func checkDecode[Request any](t *testing.T, body []byte) {
	var got, want Request
	err := Decode(body, &got)
	if err != nil {
		problem, typed := errors.AsType[*api.Problem](err)
		if !typed || strings.Contains(problem.Detail, secret) || strings.Contains(problem.Detail, "<nil>") {
			t.Errorf("as %T, the refusal is %#v", got, err)
		}
		return
	}
	referenceErr := json.Unmarshal(body, &want)
	gotJSON, _ := json.Marshal(got)
	// The libraries differ on whether null is raw JSON, and on whether an amount may be null.
	hasNull := bytes.Contains(body, []byte("null"))
	wantJSON, _ := json.Marshal(want)
	differs := referenceErr != nil || !bytes.Equal(gotJSON, wantJSON)
	if !json.Valid(body) || (differs && !hasNull) {
		t.Errorf("as %T, got %s; encoding/json reads %s (%v)", got, gotJSON, wantJSON, referenceErr)
	}
	if err := DecodeKnown(body, new(Request)); err != nil {
		t.Errorf("as %T, DecodeKnown refuses what Decode takes: %v", got, err)
	}
}

func FuzzDecodeAgreesWithEncodingJSONOrRefusesWithoutQuoting(f *testing.F) {
	for _, seed := range []string{
		`{"intent_id":"a","run_id":"r","tool":"t","arguments":{"a":[1]},"agent":{"id":"x"},"input_tokens":5}`,
		`{"outcome":"success","cost_usd":1e-3,"usage":{"input_tokens":1}}`, `{"cost_usd":"` + secret + `"}`, `{"cost_usd":{}}`,
		`{"task_id":"t","spenders":["a"],"budget_minor":1,"merchants":[{"merchant_id":"m"}],"expires_at":"2026-12-01T09:30:00Z"}`,
		`{"` + secret + `":1}`, `{"budget_minor":"` + secret + `"}`, `{"Tool":"t"}`, `{"tool":"a","tool":"b"}`, `{"tool":`, ``, `[]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		checkDecode[api.Intent](t, body)
		checkDecode[api.Completion](t, body)
		checkDecode[api.TaskRequest](t, body)
	})
}
