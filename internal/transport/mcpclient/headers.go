package mcpclient

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/remit-gateway/remit/internal/domain/arguments"
)

// mirrorRequest copies a request's method and name into the headers that the modern revision requires.
func mirrorRequest(header http.Header, method string, params map[string]any) {
	header.Set("Mcp-Method", method)
	for _, field := range []string{"name", "uri"} {
		if name, named := params[field].(string); named {
			header.Set("Mcp-Name", headerValue(name))
		}
	}
}

// mirroredSchema is the part of a JSON Schema that asks for arguments to be copied into headers.
type mirroredSchema struct {
	Header     string                    `json:"x-mcp-header"`
	Properties map[string]jsontext.Value `json:"properties"`
}

// MirroredSchemaOf returns a tool's input schema if it asks for arguments to be copied into headers, and otherwise nil.
func MirroredSchemaOf(definition json.RawMessage) json.RawMessage {
	var tool struct {
		InputSchema json.RawMessage `json:"inputSchema"`
	}
	if bytes.Contains(definition, []byte(`"x-mcp-header"`)) {
		_ = jsonv2.Unmarshal(definition, &tool) // A definition is valid JSON.
	}
	return tool.InputSchema
}

// MirrorArguments sets the headers that the tool's schema asks for. They are derived from the arguments that are sent,
// and never taken from the caller's headers, which could say something else than what was judged.
func (d *Definition) MirrorArguments(header http.Header, raw json.RawMessage) {
	if schema := MirroredSchemaOf(d.JSON); schema != nil {
		parsed, _ := arguments.Parse(raw) // They were parsed when the call was judged.
		mirrorValue(header, jsontext.Value(schema), parsed.Values)
	}
}

func mirrorValue(header http.Header, rawSchema jsontext.Value, value any) {
	var schema mirroredSchema
	if jsonv2.Unmarshal(rawSchema, &schema) != nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, property := range schema.Properties {
			mirrorValue(header, property, value[name])
		}
	case string, bool, int64:
		if httpguts.ValidHeaderFieldName(schema.Header) {
			header.Set("Mcp-Param-"+schema.Header, headerValue(fmt.Sprint(value)))
		}
	}
}

// headerValue returns text as it is if a header can carry it unchanged, and otherwise in MCP's base64 wrapping.
func headerValue(text string) string {
	const opening, closing = "=?base64?", "?="
	isUnprintable := func(r rune) bool { return r < ' ' || r > '~' }
	if text == strings.TrimSpace(text) && !strings.HasPrefix(text, opening) && !strings.ContainsFunc(text, isUnprintable) {
		return text
	}
	return opening + base64.StdEncoding.EncodeToString([]byte(text)) + closing
}
