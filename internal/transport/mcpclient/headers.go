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

// mirror repeats in headers what the modern revision wants there.
func mirror(header http.Header, method string, params map[string]any) {
	header.Set("Mcp-Method", method)
	for _, field := range []string{"name", "uri"} {
		if name, named := params[field].(string); named {
			header.Set("Mcp-Name", headerValue(name))
		}
	}
}

// mirroredSchema is the part of a schema that asks for arguments to be repeated in headers.
type mirroredSchema struct {
	Header     string                    `json:"x-mcp-header"`
	Properties map[string]jsontext.Value `json:"properties"`
}

// MirroredSchemaOf returns a tool's input schema if that wants arguments in headers, and otherwise nil.
func MirroredSchemaOf(definition json.RawMessage) json.RawMessage {
	var tool struct {
		InputSchema json.RawMessage `json:"inputSchema"`
	}
	if bytes.Contains(definition, []byte(`"x-mcp-header"`)) {
		_ = jsonv2.Unmarshal(definition, &tool) // it has been read before
	}
	return tool.InputSchema
}

// MirrorArguments sets the headers that the tool's schema asks for. They are made of what is sent, never of the caller's own.
func (d *Definition) MirrorArguments(header http.Header, raw json.RawMessage) {
	if schema := MirroredSchemaOf(d.JSON); schema != nil {
		parsed, _ := arguments.Parse(raw) // they have been judged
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

func headerValue(text string) string {
	const opening, closing = "=?base64?", "?="
	if text == strings.TrimSpace(text) && !strings.HasPrefix(text, opening) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	return opening + base64.StdEncoding.EncodeToString([]byte(text)) + closing
}
