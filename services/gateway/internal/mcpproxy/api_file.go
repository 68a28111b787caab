package mcpproxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// apiFile is the result of a call whose answer is not text, such as a PDF.
type apiFile struct {
	ContentType string `json:"content_type"`
	Data        []byte `json:"base64"`
}

// isFile reports whether a body neither is UTF-8 nor claims to be text.
func isFile(contentType string, body []byte) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	claimsText := strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
	return !claimsText && !utf8.Valid(body)
}

// setFile records a successful answer that is not text, with the credential redacted.
func (r *callResult) setFile(contentType string, body []byte, secrets []string) {
	mediaType, _, _ := mime.ParseMediaType(string(redactAll([]byte(contentType), secrets)))
	r.Outcome = api.OutcomeSuccess
	r.Result, _ = jsonv2.Marshal(apiFile{cmp.Or(mediaType, "application/octet-stream"), redactAll(body, secrets)})
	r.isFile = true
}

// fileResponse turns an apiFile into an MCP tool result. The file is an embedded resource, so that a client does not
// give its base64 to the model as text.
func fileResponse(result *callResult) json.RawMessage {
	var file apiFile
	_ = jsonv2.Unmarshal(result.Result, &file) // setFile has encoded it
	resource := map[string]any{"uri": "remit:///result", "mimeType": file.ContentType, "blob": file.Data}
	encoded, _ := jsonv2.Marshal(map[string]any{"isError": false, "content": []any{
		textContent(fmt.Sprintf("The tool answered with %d bytes of %s.", len(file.Data), file.ContentType)),
		map[string]any{"type": "resource", "resource": resource},
	}})
	return encoded
}
