// Package strictjson decodes the JSON bodies of requests, and turns decoding errors into messages for the caller. A
// request may hold secrets, so no message quotes a value that was sent.
package strictjson

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// ErrTooDeep is the error for a body that exceeds even the JSON library's limit on nesting. It names the lower limit of
// package arguments, which is the one that callers must keep to.
var ErrTooDeep = api.CodeInvalid.Problemf("the body nests deeper than %d levels", arguments.MaxDepth)

// Decode decodes body into target. It refuses duplicate keys, unknown fields and fields in another letter case. Every
// error is an *api.Problem.
func Decode(body []byte, target any) error {
	return Describe(json.Unmarshal(body, target, json.RejectUnknownMembers(true)))
}

// DecodeKnown is like Decode, but ignores unknown fields. It is for formats that others may extend.
func DecodeKnown(body []byte, target any) error { return Describe(json.Unmarshal(body, target)) }

// Describe converts an error of the JSON library into an *api.Problem. It returns nil for nil.
func Describe(err error) error {
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		switch {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return api.CodeMalformed.Problemf("the body has a duplicate key at byte %d", syntax.ByteOffset)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return api.CodeMalformed.Problemf("the body ends before its JSON does")
		case strings.Contains(syntax.Err.Error(), "max depth"): // the library exports no error for it
			return ErrTooDeep
		default:
			return api.CodeMalformed.Problemf("the body is not valid JSON at byte %d", syntax.ByteOffset)
		}
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return api.CodeMalformed.Problemf("the body is not valid JSON")
	}
	field := fieldName(semantic.JSONPointer)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return api.CodeInvalid.Problemf("%s is not a known field; names are exact and in lower case", field)
	case semantic.GoType == reflect.TypeFor[money.USD]():
		return api.CodeInvalid.Problemf("%s %v", field, semantic.Err)
	default:
		return api.CodeInvalid.Problemf("%s must be %s", field, expected(semantic.GoType))
	}
}

// plainName matches keys that are safe to quote in a message: a mistyped field or an array index matches, and a secret
// does not.
var plainName = regexp.MustCompile(`^([A-Za-z_]{1,32}|[0-9]{1,6})$`)

// fieldName describes for a message the field at which decoding failed.
func fieldName(pointer jsontext.Pointer) string {
	names := slices.Collect(pointer.Tokens())
	if len(names) == 0 {
		return "the body"
	}
	if slices.ContainsFunc(names, func(name string) bool { return !plainName.MatchString(name) }) {
		return "a key in the body"
	}
	return fmt.Sprintf("%q", strings.Join(names, "."))
}

// expected describes for a message the JSON value that a Go type needs.
func expected(goType reflect.Type) string {
	switch {
	case goType == nil:
		return "of another type"
	case goType == reflect.TypeFor[time.Time]():
		return "a time with its zone, such as 2026-12-01T09:30:00Z"
	case goType.Kind() == reflect.String:
		return "a string"
	case goType.Kind() == reflect.Bool:
		return "true or false"
	case goType.Kind() == reflect.Slice:
		return "an array"
	case goType.Kind() == reflect.Struct, goType.Kind() == reflect.Map:
		return "an object"
	default:
		return "a whole number that fits in 64 bits"
	}
}
