package edge

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
)

const (
	// MaxBodyBytes limits a request over HTTP or NATS, and a call's arguments in any protocol. Policies, statements,
	// hooks, MCP messages and model calls have larger limits of their own.
	//remit:limit Requests | bytes | The body of a request
	//remit:limit MCP and hooks | bytes | The arguments in an MCP message or a hook
	MaxBodyBytes = 1 << 20
	// MaxInFlight limits the requests that are being served at once. Each route, and NATS, has its own count, so that
	// slow requests of one kind do not starve another.
	//remit:limit Requests | count | Requests in flight on one route, or over NATS
	MaxInFlight = 8192
	// MaxWaiting replaces MaxInFlight on the routes where a request can wait for a pending intent.
	//remit:limit Requests | count | Requests that wait for a decision
	MaxWaiting = 50_000
)

// ErrBusy refuses a request that is over MaxInFlight, or another limit on concurrent requests.
var ErrBusy = api.CodeOverloaded.Problemf("too many such requests are already being worked on; retry shortly")

// BodyTooLarge returns the error for a body of more than limit bytes.
func BodyTooLarge(limit int64) error {
	return api.CodeTooLarge.Problemf("the body is larger than %d MiB", limit>>20)
}

// CheckArgumentsSize applies an intent's size limit to arguments that came in a larger message, such as a hook.
func CheckArgumentsSize(arguments json.RawMessage) error {
	if len(arguments) > MaxBodyBytes {
		return api.CodeTooLarge.Problemf("the arguments are larger than %d MiB", MaxBodyBytes>>20)
	}
	return nil
}

// ParseWait reads how long a caller wants to wait for a pending intent, and caps that at api.MaxWait. An empty text
// means the fallback. The name is that of the parameter or header, for the error message.
func ParseWait(name, text string, fallback time.Duration) (time.Duration, error) {
	wait, err := time.ParseDuration(cmp.Or(text, fallback.String()))
	if err != nil || wait < 0 {
		return 0, api.CodeInvalid.Problemf("%s must be a duration, such as 30s", name)
	}
	return min(wait, api.MaxWait), nil
}

var traceparentPattern = regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-|$)`)

// TraceID returns the trace id in a traceparent header. It returns "" for a malformed header, which W3C Trace Context
// says to ignore.
func TraceID(traceparent string) string {
	parts := traceparentPattern.FindStringSubmatch(traceparent)
	if parts == nil {
		return ""
	}
	version, traceID, parentID := parts[1], parts[2], parts[3]
	hasMoreFields := parts[4] != ""
	if version == "ff" || (version == "00" && hasMoreFields) || isAllZeros(traceID) || isAllZeros(parentID) {
		return ""
	}
	return traceID
}

func isAllZeros(id string) bool { return strings.Trim(id, "0") == "" }
