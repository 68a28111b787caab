package apirequest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func decodeRequest(t *testing.T, fields string) *policy.Request {
	t.Helper()
	request := new(policy.Request)
	if err := json.Unmarshal([]byte("{"+fields+"}"), request, json.RejectUnknownMembers(true)); err != nil {
		t.Fatal(err)
	}
	return request
}

// build returns a request's target, headers and body as one text, or else the error.
func build(t *testing.T, fields, raw string) string {
	t.Helper()
	request := decodeRequest(t, fields)
	if faults := Check(request, ""); faults != nil {
		t.Fatal(fields, faults)
	}
	parsed, err := arguments.Parse([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	built, err := Build(request, parsed.Values)
	if err != nil {
		return "refused: " + err.Error()
	}
	text := built.Target
	for name, value := range built.Header {
		text += " " + name + ": " + value
	}
	return strings.TrimSpace(text + " " + string(built.Body))
}

func TestStyles(t *testing.T) {
	const inPath, inQuery, inHeader = `"path":"/{c}"`, `"path":"/","query":["c"]`, `"path":"/","headers":["c"]`
	for _, test := range []struct {
		place, style         string
		explode              bool
		scalar, list, object string // "" if it is refused
	}{
		{inPath, "simple", false, "/a", "/a,b", "/G,2,R,1"},
		{inPath, "simple", true, "/a", "/a,b", "/G=2,R=1"},
		{inPath, "label", false, "/.a", "/.a,b", "/.G,2,R,1"},
		{inPath, "label", true, "/.a", "/.a.b", "/.G=2.R=1"},
		{inPath, "matrix", false, "/;c=a", "/;c=a,b", "/;c=G,2,R,1"},
		{inPath, "matrix", true, "/;c=a", "/;c=a;c=b", ""},
		{inQuery, "form", false, "/?c=a", "/?c=a,b", "/?c=G,2,R,1"},
		{inQuery, "form", true, "/?c=a", "/?c=a&c=b", ""},
		{inQuery, "spaceDelimited", false, "/?c=a", "/?c=a%20b", "/?c=G%202%20R%201"},
		{inQuery, "pipeDelimited", false, "/?c=a", "/?c=a%7Cb", "/?c=G%7C2%7CR%7C1"},
		{inQuery, "deepObject", true, "/?c=a", "/?c%5B0%5D=a&c%5B1%5D=b", "/?c%5BG%5D=2&c%5BR%5D=1"},
		{inHeader, "simple", true, "/ c: a", "/ c: a,b", "/ c: G=2,R=1"},
		{inHeader, "json", false, `/ c: "a"`, `/ c: ["a","b"]`, `/ c: {"G":2,"R":1}`},
	} {
		fields := fmt.Sprintf(`%s,"encoding":{"c":{"style":%q,"explode":%t}}`, test.place, test.style, test.explode)
		for value, want := range map[string]string{`"a"`: test.scalar, `["a","b"]`: test.list, `{"R":1,"G":2}`: test.object} {
			got := build(t, fields, `{"c":`+value+`}`)
			if strings.HasPrefix(got, "refused") {
				got = ""
			}
			if got != want {
				t.Errorf("%s with %s: got %q, want %q", fields, value, got, want)
			}
		}
	}
}

func TestAnArgumentStaysText(t *testing.T) {
	const user = `"path":"/users/{id}","except_paths":["/users/me/","/users/{id}:purge"],"query":["q"],"headers":["h"]`
	for _, test := range [][3]string{
		{user, `{"id":"a?b#c d%"}`, "/users/a%3Fb%23c%20d%25"},
		{user, `{"id":"@other.example"}`, "/users/%40other.example"},
		{user, `{"id":123456789012345678901234567890}`, "/users/123456789012345678901234567890"},
		{user, `{"id":1e3,"q":1.5e-7}`, "/users/1000?q=0.00000015"},
		{user, `{"id":"meg","q":"a&b=c+d\r\n"}`, "/users/meg?q=a%26b%3Dc%2Bd%0D%0A"},
		{`"path":"/ü {a}/"`, `{"a":"é"}`, "/%C3%BC%20%C3%A9/"},
		{`"path":"/","body":["n","b"],"encoding":{"b":{"name":"@b"}}`, `{"n":123456789012345678901,"b":null}`, `/ {"@b":null,"n":123456789012345678901}`},
		{`"path":"/","body":["a"]`, `{}`, "/ {}"},
		{`"path":"/","whole_body":"a"`, `{"a":[1]}`, "/ [1]"},
		{`"path":"/","whole_body":"a"`, `{}`, "/"},
		{`"path":"/","body":["a","b"],"content_type":"` + MediaForm + `"`, `{"a":"1&c=2","b":[true,2]}`, "/ a=1%26c%3D2&b=true&b=2"},
	} {
		if got := build(t, test[0], test[1]); got != test[2] {
			t.Errorf("%s: got %q, want %q", test[1], got, test[2])
		}
	}

	refused := [][3]string{
		{user, `{}`, "id is required"},
		{`"path":"/","whole_body":"a"`, `{"a":{"_method":"hidden"}}`, "request's method"},
		{user, `{"id":1,"hidden":1}`, "has no place"},
		{user, `{"id":1,"q":null}`, "leave it out"},
		{user, `{"id":1,"q":[]}`, "leave it out"},
		{user, `{"id":1,"q":[["hidden"]]}`, "lists or objects"},
		{user, `{"id":1,"q":{"hidden":1}}`, "would become parameters"},
		{user, `{"id":1,"h":"hidden\r\nHost: x"}`, "printable ASCII"},
		{user, `{"id":1,"h":" hidden"}`, "printable ASCII"},
		{user, `{"id":["hidden,b"]}`, "separates the items"},
		{user, `{"id":1,"q":"` + strings.Repeat("x", MaxHeadBytes) + `"}`, "longer than"},
		{`"path":"/{a}.{b}"`, `{"a":"hidden.x","b":"y"}`, "separates the values"},
		{`"path":"/","query":["f"],"encoding":{"f":{"style":"deepObject"}}`, `{"f":{"hidden][x":1}}`, "square bracket"},
	}
	for _, id := range []string{"", ".", "..", ".. ", "a/b", `a\b`, "%2e%2e", "..;", "a\r\nb", "a\x00"} {
		quoted, _ := json.Marshal(id)
		refused = append(refused, [3]string{user, `{"id":` + string(quoted) + `}`, "goes into the path"})
	}
	for _, id := range []string{"me", "ME", "me.", "7:purge"} {
		refused = append(refused, [3]string{user, `{"id":"` + id + `"}`, "another operation"})
	}
	for _, test := range refused {
		if got := build(t, test[0], test[1]); !strings.Contains(got, test[2]) || strings.Contains(got, "hidden") {
			t.Errorf("%.80s: got %.200q, want a refusal with %q that quotes no argument", test[1], got, test[2])
		}
	}
}

func TestCheck(t *testing.T) {
	tests := map[string]string{
		`"path":"users"`:                                                "must start with /",
		`"path":"/a?b={c}"`:                                             "no ? or #",
		`"path":"/a/%2e%2e/{b}"`:                                        "two dots",
		`"path":"/{a}{b}"`:                                              "nothing between them",
		`"path":"/{a"`:                                                  "brace",
		`"path":"/{a}","query":["a"]`:                                   "already has a place",
		`"path":"/","query":["_method"]`:                                "method",
		`"path":"/","headers":["X-A","x_a"]`:                            "two arguments",
		`"path":"/","body":["a"],"whole_body":"b"`:                      "cannot be combined",
		`"path":"/","content_type":"text/xml"`:                          "must be a JSON type",
		`"path":"/","encoding":{"a":{}}`:                                "has no place",
		`"path":"/","query":["a"],"encoding":{"a":{"style":"matrix"}}`:  "cannot be used",
		`"path":"/","headers":["a"],"encoding":{"a":{"name":"A\r\nB"}}`: "not the name of a header",
	}
	for _, name := range strings.Fields("authorization Host Remit-Permit remit_permit x_api_key X-HTTP-Method-Override Content-Length Cookie") {
		tests[`"path":"/","headers":["a"],"encoding":{"a":{"name":"`+name+`"}}`] = "is reserved"
	}
	for fields, want := range tests {
		if got := fmt.Sprint(Check(decodeRequest(t, fields), "X-API-Key")); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", fields, got, want)
		}
	}
}
