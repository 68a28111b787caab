package projection

import (
	"errors"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/api"
)

// All error codes in this file are ClickHouse's. Its function errorCodeToName gives their names.
const (
	codeNotImplemented = 48
	codeUnknownTable   = 60
	codeAccessDenied   = 497
)

var (
	// transientCodes are for resource limits, timeouts, a full disk, permissions and the server's own connections. They
	// say nothing about the state of its data.
	transientCodes = []int32{
		75, 94, 159, 164, 173, 194, 201, 202, 209, 210, 236, 241, 242, 243, 252, 286, 289, 394, 439, codeAccessDenied, 499, 516, 999,
	}
	// damageCodes are for tables and files that are missing, truncated or corrupt.
	damageCodes = []int32{32, 33, 39, 40, codeUnknownTable, 89, 107, 226, 231, 246, 271, 432}
)

// exceptionOf returns the error that ClickHouse answered with, or nil if err has another source, such as the network.
func exceptionOf(err error) *clickhouse.Exception {
	exception, _ := errors.AsType[*clickhouse.Exception](err)
	return exception
}

func hasCode(err error, codes ...int32) bool {
	exception := exceptionOf(err)
	return exception != nil && slices.Contains(codes, exception.Code)
}

// isDamage reports whether ClickHouse's refusal of one of Remit's own statements points to damaged data. The statements
// are known to work on the embedded engine, so there any refusal that is not transient does. An external server may
// refuse one for reasons of its own and must not be emptied for that, so there only damageCodes count.
func (p *Projector) isDamage(err error) bool {
	if p.Engine != nil {
		return exceptionOf(err) != nil && !hasCode(err, transientCodes...)
	}
	return hasCode(err, damageCodes...)
}

// Unavailable returns the problem that a caller gets when ClickHouse cannot answer.
func Unavailable(cause string) error {
	return api.CodeAnalyticsUnavailable.Problemf("ClickHouse is unavailable: %s", cause)
}

// AsProblem returns the problem that a caller gets for a failed query: err itself if it is one, and otherwise
// Unavailable.
func AsProblem(err error) error {
	if _, isProblem := errors.AsType[*api.Problem](err); isProblem {
		return err
	}
	return Unavailable(err.Error())
}
