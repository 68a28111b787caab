package mcpclient

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

func FuzzADefinitionIsPinnedByAllButItsMeta(f *testing.F) {
	for _, seed := range []string{
		`{"tools":[{"name":"a","description":"<b>\u2028","inputSchema":{"maximum":1.0e2,"const":9007199254740993},"_meta":{"x":1}}],"nextCursor":"c"}`,
		`{"tools":[{"name":"a"},{"name":"a","title":"other"},{"name":"a"}]}`, `{"tools":[null,{"name":7}]}`,
		`{"tools":[{"name":"a","name":"b"}]}`, `{}`,
	} {
		f.Add([]byte(seed))
	}
	read := func(page []byte) (*Listing, error) {
		listing := &Listing{byName: map[string]*Definition{}}
		_, err := listing.addPage(Tools, page, new(Config))
		return listing, err
	}
	f.Fuzz(func(t *testing.T, page []byte) {
		listing, err := read(page)
		if err != nil {
			return
		}
		for _, item := range listing.Items {
			if found := listing.Find(item.Name); found != item && (found != nil || listing.Incomplete == nil) {
				t.Errorf("%q is found as %v, and the list is incomplete: %v", item.Name, found, listing.Incomplete)
			}
			rest := string(item.JSON[1:])
			same, err := read([]byte(`{"tools":[{ "_meta": {"a": 1}, ` + rest + `]}`))
			if err != nil || same.Find(item.Name) == nil || same.Find(item.Name).Hash != item.Hash {
				t.Errorf("%s has another pin when it is listed again (%v)", item.JSON, err)
			}
			if other, err := read([]byte(`{"tools":[{"one more":1,` + rest + `]}`)); err == nil && other.Items[0].Hash == item.Hash {
				t.Errorf("%s keeps its pin with another field", item.JSON)
			}
		}
	})
}

func FuzzAMirroredArgumentIsAValidHeaderThatSaysTheSame(f *testing.F) {
	f.Add("Region", "eu-west")
	f.Add("A", " two\r\nlines é")
	f.Add("A", "=?base64?YQ==?=")
	f.Add("bad name:", "x")
	f.Fuzz(func(t *testing.T, name, value string) {
		if !utf8.ValidString(value) {
			return
		}
		property := map[string]string{"x-mcp-header": strings.ToValidUTF8(name, "?")}
		tool := &Definition{JSON: encode(map[string]any{"inputSchema": map[string]any{"properties": map[string]any{"a": property}}})}
		raw, _ := json.Marshal(map[string]string{"a": value})
		header := http.Header{}
		tool.MirrorArguments(header, raw)
		if (len(header) == 1) != httpguts.ValidHeaderFieldName(name) {
			t.Fatalf("the headers are %q", header)
		}
		for field, values := range header {
			got := strings.Trim(values[0], " \t") // as a server reads it
			if encoded, wrapped := strings.CutPrefix(got, "=?base64?"); wrapped {
				decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?="))
				got = string(decoded)
			}
			if !strings.EqualFold(field, "Mcp-Param-"+name) || !httpguts.ValidHeaderFieldValue(values[0]) || got != value {
				t.Errorf("it is sent as %q", header)
			}
		}
	})
}
