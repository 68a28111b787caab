package cloud

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
)

const betaHeader = "Anthropic-Beta"

// Omitted is the set of a request's beta flags that are left out, as one bit for each position in BetaFlags. Flags past
// the 64th are always sent.
//
// A client that takes Remit for Anthropic sends every flag that Anthropic knows, and a cloud rejects the whole request
// for one that it does not. Which those are changes from month to month, so Remit learns them from the errors.
type Omitted uint64

// bedrockFeatures are the beta flags, without their dates, that Bedrock is known to accept. They are tried when it
// rejects a request's flags without saying which.
var bedrockFeatures = strings.Fields(`claude-code compact computer-use context-1m context-management effort fine-grained-tool-streaming
	interleaved-thinking output-128k tool-examples tool-search-tool`)

// BetaFlags returns the flags in a request's headers, in order.
func BetaFlags(header http.Header) (flags []string) {
	for _, value := range header.Values(betaHeader) {
		flags = append(flags, strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })...)
	}
	return flags
}

// RemoveFrom takes the omitted flags out of a request's headers.
func (o Omitted) RemoveFrom(header http.Header) {
	if o == 0 {
		return
	}
	var kept []string
	for i, flag := range BetaFlags(header) {
		if o&(1<<i) == 0 {
			kept = append(kept, flag)
		}
	}
	header.Del(betaHeader)
	if kept != nil {
		header.Set(betaHeader, strings.Join(kept, ","))
	}
}

// After returns the flags to leave out after a cloud's error. It returns the same set if the error is not about flags, or
// no more can be left out.
func (o Omitted) After(flags []string, status int, body []byte) Omitted {
	with := func(omit func(flag string) bool) Omitted {
		more := o
		for i, flag := range flags {
			if omit(flag) {
				more |= 1 << i
			}
		}
		return more
	}
	switch {
	case status != http.StatusBadRequest:
		return o
	case bytes.Contains(body, []byte("Unexpected value")) && bytes.Contains(body, []byte("anthropic-beta")):
		return with(func(flag string) bool { return bytes.Contains(body, []byte("`"+flag+"`")) })
	case !bytes.Contains(body, []byte("invalid beta flag")):
		return o
	}
	if fewer := with(isUnknownToBedrock); fewer != o {
		return fewer
	}
	return with(func(string) bool { return true })
}

func isUnknownToBedrock(flag string) bool {
	return !slices.ContainsFunc(bedrockFeatures, func(feature string) bool { return strings.HasPrefix(flag, feature+"-20") })
}
