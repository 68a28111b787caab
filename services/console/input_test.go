package console

import (
	"net/url"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

// posted returns a form that is written as a query string.
func posted(form string) input { return input{posted: testbed.Must(url.ParseQuery(form))} }

func TestLinks(t *testing.T) {
	current := input{URL: testbed.Must(url.Parse("/console/runs?tenant=acme&cursor=c1&done=frozen"))}
	for _, c := range []struct{ got, want string }{
		{link("keys"), "/console/keys"},
		{link("run", "id", "a/b&c", "tenant", ""), "/console/run?id=a%2Fb%26c"},
		{current.LinkWith("cursor", "c2"), "/console/runs?cursor=c2&tenant=acme"},
		{current.LinkWith("active", "1"), "/console/runs?active=1&tenant=acme"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestHowAnArgumentIsEdited(t *testing.T) {
	for value, want := range map[string]editableArgument{
		`"two\nlines"`: {Text: "two\nlines"},
		`"a\r\nb"`:     {Text: `"a\r\nb"`, IsJSON: true},
		"\"a\u202eb\"": {Text: `"a\u202eb"`, IsJSON: true},
		`[1]`:          {Text: "[\n  1\n]", IsJSON: true},
		``:             {IsJSON: true},
	} {
		if got := newEditableArgument("", jsontext.Value(value)); got != want {
			t.Errorf("%s is edited as %+v, want %+v", value, got, want)
		}
	}
}

func TestReadingEdits(t *testing.T) {
	for _, c := range []struct {
		name, form, want string
		refused          bool
	}{
		{"nothing changed", "verdict=approve&text:to=a&was:to=a&json:n=1&was:n=1", "", false},
		{"only the browser's line ends differ", "verdict=approve&text:body=a%0D%0Ab&was:body=a%0Ab", "", false},
		{"text stays text", "verdict=approve&text:to=5&was:to=a", `{"to":"5"}`, false},
		{"text is cleared", "verdict=approve&text:to=&was:to=a", `{"to":""}`, false},
		{"a large integer stays exact", "verdict=approve&json:n=9007199254740993&was:n=1", `{"n":9007199254740993}`, false},
		{"a name has a colon", "verdict=approve&text:a:b=y&was:a:b=x", `{"a:b":"y"}`, false},
		{"malformed JSON", "verdict=approve&json:n=three&was:n=1", "", true},
		{"JSON that adds an argument", `verdict=approve&json:n=1,"admin":true&was:n=1`, "", true},
		{"a denial has no edits", "verdict=deny&json:n=three&was:n=1", "", false},
	} {
		decision, err := readDecision(posted(c.form))
		if string(decision.Arguments) != c.want || (err != nil) != c.refused {
			t.Errorf("%s: got %s (%v), want %s", c.name, decision.Arguments, err, c.want)
		}
	}
}

func TestReadingAFreeze(t *testing.T) {
	refused := api.FreezeTarget{}
	for form, want := range map[string]api.FreezeTarget{
		"kind=tool&name=+search+":          {Tool: "search"},
		"kind=MCP+server&name=crm&in=acme": {MCPServer: "crm", Tenant: "acme"},
		"kind=all":                         {All: true},
		"kind=all&in=acme":                 {Tenant: "acme"},
		"kind=tool&in=acme":                refused,
		"kind=all&name=search":             refused,
		"kind=planet&name=earth":           refused,
		"":                                 refused,
	} {
		got, err := readFreeze(posted(form))
		if got.FreezeTarget != want || (err != nil) != (want == refused) {
			t.Errorf("%q gives %+v (%v), want %+v", form, got.FreezeTarget, err, want)
		}
	}
}

func TestReadingACostChange(t *testing.T) {
	refused := costChange{}
	for form, want := range map[string]costChange{
		"call_id=+c1+&cost_usd=+2+&reason=Typo": {callID: "c1", reason: "Typo", cost: 2 * api.Dollar},
		"call_id=c1&confirm=true&cost_usd=lots": {callID: "c1", confirm: true},
		"call_id=c1&cost_usd=lots":              refused,
		"call_id=c1":                            refused,
		"cost_usd=2":                            refused,
	} {
		got, err := readCostChange(posted(form))
		if got != want || (err != nil) != (want == refused) {
			t.Errorf("%q gives %+v (%v), want %+v", form, got, err, want)
		}
	}
}
