package modelapi

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func TestUnknownFieldsAreNamedButNothingPrivateIs(t *testing.T) {
	p := plan(Chat, `"safeguards":1,"top_k":1,"x-trace":{},"unused":null,"`+secret+`":1,"ann@example.com":1`)
	if got := fmt.Sprint(p.UnknownFields, p.Obstacle); got != "[safeguards x-trace (unreadable)] <nil>" {
		t.Error(got)
	}
}

func TestARequestWithTooManyValuesIsRefusedButTokenNumbersAreNotValues(t *testing.T) {
	for item, refused := range map[string]bool{`{}`: true, `7`: false} {
		if _, err := Embeddings.Read([]byte(`{"model":"gpt","input":[`+strings.Repeat(item+",", MaxValues)+item+`]}`), ""); (err != nil) != refused {
			t.Errorf("a list of %s: %v", item, err)
		}
	}
}

func TestEachProviderIsAddressedInItsOwnWay(t *testing.T) {
	for _, test := range []struct {
		model policy.Model
		want  string
	}{
		{policy.Model{API: policy.OpenAI, BaseURL: "https://api.openai.com/v1/"}, "https://api.openai.com/v1/p?beta=true authorization=Bearer k max_completion_tokens"},
		{policy.Model{API: policy.OpenAI, BaseURL: "https://r.openai.azure.com/openai/v1"}, "https://r.openai.azure.com/openai/v1/p?beta=true api-key=k max_completion_tokens"},
		{policy.Model{API: policy.OpenAI, BaseURL: "https://a.example/d?api-version=1&beta=no"}, "https://a.example/d/p?api-version=1&beta=no api-key=k max_completion_tokens"},
		{policy.Model{API: policy.OpenAI, BaseURL: "https://notopenai.com/v1", KeyHeader: policy.AzureHeader}, "https://notopenai.com/v1/p?beta=true api-key=k max_tokens"},
		{policy.Model{API: policy.Anthropic, BaseURL: "https://a.example"}, "https://a.example/v1/p?beta=true x-api-key=k max_tokens"},
		{policy.Model{API: policy.Anthropic, BaseURL: "https://a.example/v1/", KeyHeader: policy.BearerHeader}, "https://a.example/v1/p?beta=true authorization=Bearer k max_tokens"},
	} {
		name, value := KeyHeader(&test.model, "k")
		p := &Plan{Request: &Request{Endpoint: Chat}, Target: &test.model}
		if got := testbed.Must(URL(&test.model, "/p", url.Values{"beta": {"true"}})) + " " + name + "=" + value + " " + p.capName(Dialect{}); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestOnlyAPersonsPromptIsOne(t *testing.T) {
	const (
		tools  = `"tools":[{"type":"custom"}],`
		person = `{"role":"user","content":"Hi"}`
		beside = `{"role":"user","content":[{"type":"tool_result"},{"type":"text"}]}`
	)
	for _, test := range []struct {
		endpoint            *Endpoint
		fields              string
		besideResults, want bool
	}{
		{Messages, tools + `"messages":[` + person + `,{"role":"system","content":"x"}]`, false, true},
		{Messages, `"messages":[` + person + `]`, false, false},
		{Messages, `"tools":[{"type":"web_search_20250305"}],"messages":[` + person + `]`, false, false},
		{Messages, tools + `"messages":[` + beside + `]`, false, false},
		{Messages, tools + `"messages":[` + beside + `]`, true, true},
		{Messages, tools + `"messages":[{"role":"user","content":[{"type":"tool_result"}]}]`, true, false},
		{Chat, tools + `"messages":[` + person + `,{"role":"tool"}]`, false, false},
		{Chat, tools + `"tool_choice":"none","messages":[` + person + `]`, false, false},
		{Responses, tools + `"input":"Hi"`, false, true},
		{Responses, `"input":[{"type":"additional_tools","tools":[{"type":"custom"}]},` + person + `]`, false, true},
		{Responses, tools + `"input":[` + person + `,{"type":"function_call_output"}]`, false, false},
	} {
		if got := plan(test.endpoint, test.fields).HumanPromptID(NewHasher(), test.besideResults) != ""; got != test.want {
			t.Errorf("%s: a prompt is found: %t", test.fields, got)
		}
	}
}

func TestEveryPlaceOfAStoredIDIsChecked(t *testing.T) {
	for endpoint, all := range map[*Endpoint][]string{
		Responses: {
			`"previous_response_id":"x"`, `"conversation":"x"`, `"conversation":{"id":"x"}`, `"input":[{"id":"x"}]`,
			`"input":[{"type":"image_generation_call","id":"x"}]`, `"prompt_cache_options":{"comparison_response_id":"x"}`,
			`"input":[{"type":"function_call_output","call_id":"c","output":[{"type":"input_image","file_id":"x"}]}]`,
			`"input":[{"role":"user","content":[{"file_id":"own","file_id":"x"}]}]`, `"input":[{"role":"user","content":[{"File_ID":"x"}]}]`,
			`"tools":[{"type":"code_interpreter","container":"x"}]`, `"tools":[{"type":"code_interpreter","container":{"type":"auto","file_ids":["x"]}}]`,
			`"tools":[{"type":"shell","environment":{"container_id":"x"}}]`, `"tools":[{"type":"file_search","vector_store_ids":["own","x"]}]`,
			`"tools":[{"type":"image_generation","input_image_mask":{"file_id":"x"}}]`,
		},
		Chat:     {`"messages":[{"content":[{"type":"file","file":{"file_id":"x"}}]}]`},
		Messages: {`"container":"x"`, `"container":{"id":"x"}`, `"messages":[{"content":[{"type":"container_upload","file_id":"x"}]}]`},
	} {
		for _, fields := range all {
			if !slices.ContainsFunc(plan(endpoint, fields).References, func(r *Reference) bool { return r.Digest == DigestOf("x") }) {
				t.Errorf("%s is not checked", fields)
			}
		}
	}
	const ownData = `"messages":[{"id":"m","role":"user","content":[{"type":"tool_use","input":{"file_id":"x"}}]}],"tools":[{"input_schema":{"file_id":"x"}}]`
	if references := plan(Messages, ownData).References; references != nil {
		t.Errorf("the agent's own data has %d references", len(references))
	}
}

func TestTighterBoundsOnTheInput(t *testing.T) {
	follow := func(owner commands.StoredOwner) int64 {
		p := plan(Responses, `"previous_response_id":"r"`)
		p.CheckOwners([]commands.StoredOwner{owner})
		return p.InputTokens()
	}
	count := func(answer string) int64 {
		p := plan(Messages, `"messages":[{"content":[{"type":"document"}]}],"safeguards":"12345678"`)
		p.TightenByCount([]byte(answer))
		return p.InputTokens()
	}
	hasher, text := NewHasher(), strings.Repeat("x", 5000)
	earlier := plan(Chat, `"max_tokens":5,"messages":["`+text+`"]`).Prefixes(hasher)[0]
	extend := func(fields string) int64 {
		p := plan(Chat, fields)
		for _, prefix := range p.Prefixes(hasher) {
			if prefix.Hash == earlier.Hash {
				p.TightenByPrefix(prefix, 1000)
			}
		}
		return p.InputTokens()
	}
	for name, test := range map[string]struct{ got, want int64 }{
		"a follow-up":                           {follow(commands.StoredOwner{Own: true, Model: "gpt", Tokens: 500}), 542},
		"one of another model's response":       {follow(commands.StoredOwner{Own: true, Model: "long", Tokens: 500}), 200_000},
		"one of a response of unknown size":     {follow(commands.StoredOwner{Own: true, Model: "gpt"}), 200_000},
		"a count, its margin and what it lacks": {count(`{"input_tokens":1000}`), 1094},
		"an answer without a count":             {count(`<html>`), 200_000},
		"a conversation that goes on":           {extend(`"messages":["` + text + `","more"]`), 1008},
		"the same one with other instructions":  {extend(`"tools":[],"messages":["` + text + `"]`), 5042},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %d; want %d", name, test.got, test.want)
		}
	}
}

// The ledger prices a lowered cap on the straight line between the floor and the whole hold.
func TestNoLoweredCapCostsMoreThanTheLedgerHoldsForIt(t *testing.T) {
	for _, fields := range []string{``, `,"n":3,"service_tier":"priority"`, `,"messages":["` + strings.Repeat("x", 2000) + `"]`} {
		p := planOf(Chat, `{"model":"long"`+fields+`}`)
		floor, floorHold := p.Floor()
		perToken := (int64(p.Hold()-floorHold)-1)/(p.OutputTokens-floor) + 1
		for output := floor; output <= p.OutputTokens; output += 97 {
			if held := int64(floorHold) + perToken*(output-floor); int64(p.holdAt(output)) > held {
				t.Fatalf("%.40s: %d tokens can cost %d, and %d is held", fields, output, p.holdAt(output), held)
			}
		}
	}
}
