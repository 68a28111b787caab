package mcpserver

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

// result adapts a handler's result to the SDK. Only the items of lists, and the members that differ between revisions,
// are changed.
type result struct {
	mcp.ResultBase
	members map[string]json.RawMessage
}

func newResult(method string, raw json.RawMessage, isModern bool) (*result, error) {
	r := &result{members: loosejson.Members(raw)}
	if kind, found := listKinds[method]; found {
		normalized, err := normalizeList(kind, r.members[kind.Field], isModern)
		if err != nil {
			return nil, err
		}
		r.members[kind.Field] = normalized
	}
	if method == CallTool && !isModern {
		r.normalizeStructuredContent()
	}
	r.Meta = mcp.Meta{}
	for name, value := range loosejson.Members(r.members["_meta"]) {
		if name != mcp.MetaKeyServerInfo {
			r.Meta[name] = value
		}
	}
	isInterim := string(r.members["resultType"]) == `"input_required"`
	for _, name := range []string{"_meta", "ttlMs", "cacheScope"} {
		delete(r.members, name)
	}
	switch {
	case !isModern:
		delete(r.members, "resultType")
	case isInterim:
	case isList(method) || method == ReadResource:
		// Clients must not cache these: a list depends on the key, and every read has to be judged.
		r.members["ttlMs"] = json.RawMessage("0")
		r.members["cacheScope"] = json.RawMessage(`"private"`)
		fallthrough
	default:
		r.members["resultType"] = json.RawMessage(`"complete"`)
	}
	return r, nil
}

// normalizeStructuredContent removes a structuredContent that is not an object, because legacy clients reject such a
// result. If the result has no other content, the value becomes its text.
func (r *result) normalizeStructuredContent() {
	structured := r.members["structuredContent"]
	if structured == nil || structured[0] == '{' {
		return
	}
	delete(r.members, "structuredContent")
	var content []json.RawMessage
	_ = jsonv2.Unmarshal(r.members["content"], &content) // Anything but an array counts as no content.
	if len(content) == 0 && string(structured) != "null" {
		r.members["content"], _ = jsonv2.Marshal([]map[string]string{{"type": "text", "text": string(structured)}})
	}
}

func (r *result) MarshalJSON() (encoded []byte, err error) {
	if len(r.Meta) > 0 {
		r.members["_meta"], err = jsonv2.Marshal(r.Meta, jsonv2.Deterministic(true))
		if err != nil {
			return nil, err
		}
	}
	return jsonv2.Marshal(r.members, jsonv2.Deterministic(true), jsontext.PreserveRawStrings(true))
}
