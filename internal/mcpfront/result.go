package mcpfront

import (
	"encoding/json"
	"errors"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// result is a handler's answer. Only the members that belong to a revision are Remit's; the others are never decoded.
type result struct {
	mcp.ResultBase
	members map[string]jsontext.Value
}

func newResult(method string, answer json.RawMessage, isModern bool) (*result, error) {
	r := new(result)
	var meta map[string]jsontext.Value
	if jsonv2.Unmarshal(answer, &r.members) != nil || (r.members["_meta"] != nil && jsonv2.Unmarshal(r.members["_meta"], &meta) != nil) {
		return nil, errors.New("the call has run, and its server's answer is malformed or has a duplicate key")
	}
	r.Meta = mcp.Meta{}
	for name, value := range meta {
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
	case isList[method] || method == ReadResource: // what is shown depends on the key, and each read is judged
		r.members["ttlMs"], r.members["cacheScope"] = jsontext.Value("0"), jsontext.Value(`"private"`)
		fallthrough
	default:
		r.members["resultType"] = jsontext.Value(`"complete"`)
	}
	return r, nil
}

func (r *result) MarshalJSON() (encoded []byte, err error) {
	if len(r.Meta) > 0 {
		if r.members["_meta"], err = jsonv2.Marshal(r.Meta, jsonv2.Deterministic(true)); err != nil {
			return nil, err
		}
	}
	return jsonv2.Marshal(r.members, jsonv2.Deterministic(true), jsontext.PreserveRawStrings(true))
}
