package projection

import (
	"errors"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// These are ClickHouse's own, from its table system.errors.
const codeNotImplemented, codeAccessDenied = 48, 497

var (
	// transientCodes are for limits, time-outs, a full disk, permissions and a server's own connections. They say nothing about its data.
	transientCodes = []int32{75, 94, 159, 164, 173, 194, 201, 202, 209, 210, 236, 241, 242, 243, 252, 286, 289, 394, 439, codeAccessDenied, 499, 516, 999}
	// damageCodes are for tables and files that are missing, short or corrupt.
	damageCodes = []int32{32, 33, 39, 40, 60, 89, 107, 226, 231, 246, 271, 432}
)

func hasCode(err error, codes ...int32) bool {
	exception, answered := errors.AsType[*clickhouse.Exception](err)
	return answered && slices.Contains(codes, exception.Code)
}

// asDamage reports whether the failure of one of Remit's own statements points to damage. On the embedded engine they are known
// to work, so nearly any failure does. An outside server may refuse one for reasons of its own, and must not be emptied for that.
func (p *Projector) asDamage(err error) (*clickhouse.Exception, bool) {
	exception, answered := errors.AsType[*clickhouse.Exception](err)
	if p.Engine != nil {
		return exception, answered && !hasCode(err, transientCodes...)
	}
	return exception, hasCode(err, damageCodes...)
}
