package modelapi_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

func TestUnknownFieldsAreNamedButNothingPrivateIs(t *testing.T) {
	p := plan(chat, `"safeguards":1,"top_k":1,"x-trace":{},"unused":null,"`+secret+`":1,"ann@example.com":1`)
	if got := fmt.Sprint(p.UnknownFields, p.Obstacle); got != "[safeguards x-trace (unreadable)] <nil>" {
		t.Error(got)
	}
}

func TestARequestWithTooManyValuesIsRefusedButTokenNumbersAreNotValues(t *testing.T) {
	for item, refused := range map[string]bool{`{}`: true, `7`: false} {
		if _, err := embeddings.Read([]byte(`{"model":"gpt","input":[`+strings.Repeat(item+",", modelapi.MaxValues)+item+`]}`),
			""); (err != nil) != refused {
			t.Errorf("a list of %s: %v", item, err)
		}
	}
}

func TestEachProviderIsAddressedInItsOwnWay(t *testing.T) {
	for _, test := range []struct {
		model policy.Model
		want  string
	}{
		{policy.Model{API: policy.OpenAI, BaseURL: "https://api.openai.com/v1/"},
			"https://api.openai.com/v1/p?beta=true authorization=Bearer k max_completion_tokens"},
		{policy.Model{API: policy.OpenAI, BaseURL: "https://r.openai.azure.com/openai/v1"},
			"https://r.openai.azure.com/openai/v1/p?beta=true api-key=k max_completion_tokens"},
		{policy.Model{API: policy.OpenAI, BaseURL: "https://a.example/d?api-version=1&beta=no"},
			"https://a.example/d/p?api-version=1&beta=no api-key=k max_completion_tokens"},
		{policy.Model{API: policy.OpenAI, BaseURL: "https://notopenai.com/v1", KeyHeader: policy.AzureHeader},
			"https://notopenai.com/v1/p?beta=true api-key=k max_tokens"},
		{policy.Model{API: policy.Anthropic, BaseURL: "https://a.example"}, "https://a.example/v1/p?beta=true x-api-key=k max_tokens"},
		{policy.Model{API: policy.Anthropic, BaseURL: "https://a.example/v1/", KeyHeader: policy.BearerHeader},
			"https://a.example/v1/p?beta=true authorization=Bearer k max_tokens"},
	} {
		provider := map[policy.ModelAPI]modelapi.Provider{policy.OpenAI: chat.Protocol, policy.Anthropic: messages.Protocol}[test.model.API]
		address := testbed.Must(modelapi.URL(provider, &test.model, "/p", url.Values{"beta": {"true"}}))
		name, value := modelapi.KeyHeader(provider, &test.model, "k")
		capField := chat.Protocol.OutputCapField(&modelapi.Plan{Target: &test.model}, 0)
		if got := address + " " + name + "=" + value + " " + capField; got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestOnlyAHumanPromptGetsAPromptID(t *testing.T) {
	const (
		tools  = `"tools":[{"type":"custom"}],`
		person = `{"role":"user","content":"Hi"}`
		beside = `{"role":"user","content":[{"type":"tool_result"},{"type":"text"}]}`
	)
	for _, test := range []struct {
		endpoint              *modelapi.Endpoint
		fields                string
		withToolResults, want bool
	}{
		{messages, tools + `"messages":[` + person + `,{"role":"system","content":"x"}]`, false, true},
		{messages, `"messages":[` + person + `]`, false, false},
		{messages, `"tools":[{"type":"web_search_20250305"}],"messages":[` + person + `]`, false, false},
		{messages, tools + `"messages":[` + beside + `]`, false, false},
		{messages, tools + `"messages":[` + beside + `]`, true, true},
		{messages, tools + `"messages":[{"role":"user","content":[{"type":"tool_result"}]}]`, true, false},
		{chat, tools + `"messages":[` + person + `,{"role":"tool"}]`, false, false},
		{chat, tools + `"tool_choice":"none","messages":[` + person + `]`, false, false},
		{responses, tools + `"input":"Hi"`, false, true},
		{responses, `"input":[{"type":"additional_tools","tools":[{"type":"custom"}]},` + person + `]`, false, true},
		{responses, tools + `"input":[` + person + `,{"type":"function_call_output"}]`, false, false},
	} {
		if got := plan(test.endpoint, test.fields).HumanPromptID(modelapi.NewHasher(), test.withToolResults) != ""; got != test.want {
			t.Errorf("%s: a prompt is found: %t", test.fields, got)
		}
	}
}

func TestEveryPlaceOfAStoredIDIsChecked(t *testing.T) {
	for endpoint, all := range map[*modelapi.Endpoint][]string{
		responses: {
			`"previous_response_id":"x"`, `"conversation":"x"`, `"conversation":{"id":"x"}`, `"input":[{"id":"x"}]`,
			`"input":[{"type":"image_generation_call","id":"x"}]`, `"prompt_cache_options":{"comparison_response_id":"x"}`,
			`"input":[{"type":"function_call_output","call_id":"c","output":[{"type":"input_image","file_id":"x"}]}]`,
			`"input":[{"role":"user","content":[{"file_id":"own","file_id":"x"}]}]`, `"input":[{"role":"user","content":[{"File_ID":"x"}]}]`,
			`"tools":[{"type":"code_interpreter","container":"x"}]`,
			`"tools":[{"type":"code_interpreter","container":{"type":"auto","file_ids":["x"]}}]`,
			`"tools":[{"type":"shell","environment":{"container_id":"x"}}]`,
			`"tools":[{"type":"file_search","vector_store_ids":["own","x"]}]`,
			`"tools":[{"type":"image_generation","input_image_mask":{"file_id":"x"}}]`,
		},
		chat:     {`"messages":[{"content":[{"type":"file","file":{"file_id":"x"}}]}]`},
		messages: {`"container":"x"`, `"container":{"id":"x"}`, `"messages":[{"content":[{"type":"container_upload","file_id":"x"}]}]`},
	} {
		for _, fields := range all {
			if !slices.ContainsFunc(plan(endpoint, fields).References,
				func(r *modelapi.Reference) bool { return r.Digest == modelapi.DigestOf("x") }) {
				t.Errorf("%s is not checked", fields)
			}
		}
	}
	const ownData = `"messages":[{"id":"m","role":"user","content":[{"type":"tool_use","input":{"file_id":"x"}}]}],"tools":[{"input_schema":{"file_id":"x"}}]`
	if references := plan(messages, ownData).References; references != nil {
		t.Errorf("the agent's own data has %d references", len(references))
	}
}

func TestTighterBoundsOnTheInput(t *testing.T) {
	follow := func(owner commands.StoredOwner) int64 {
		p := plan(responses, `"previous_response_id":"r"`)
		p.CheckOwners([]commands.StoredOwner{owner})
		return p.InputTokens()
	}
	count := func(answer string) int64 {
		p := plan(messages, `"messages":[{"content":[{"type":"document"}]}],"safeguards":"12345678"`)
		p.TightenByCount([]byte(answer))
		return p.InputTokens()
	}
	hasher, text := modelapi.NewHasher(), strings.Repeat("x", 5000)
	earlier := plan(chat, `"max_tokens":5,"messages":["`+text+`"]`).Prefixes(hasher)[0]
	extend := func(fields string) int64 {
		p := plan(chat, fields)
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

// The ledger prices a lowered cap on the straight line between the hold at the floor and the full hold.
func TestNoLoweredCapCostsMoreThanTheLedgerHoldsForIt(t *testing.T) {
	for _, fields := range []string{``, `,"n":3,"service_tier":"priority"`, `,"messages":["` + strings.Repeat("x", 2000) + `"]`} {
		p := planOf(chat, `{"model":"long"`+fields+`}`)
		floor, floorHold := p.Floor()
		perToken := (int64(p.Hold()-floorHold)-1)/(p.OutputTokens-floor) + 1
		for output, fullCap := floor, p.OutputTokens; output <= fullCap; output += 97 {
			p.OutputTokens = output
			if held := int64(floorHold) + perToken*(output-floor); int64(p.Hold()) > held {
				t.Fatalf("%.40s: %d tokens can cost %d, and %d is held", fields, output, p.Hold(), held)
			}
		}
	}
}
