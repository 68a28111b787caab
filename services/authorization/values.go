package authorization

import (
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/argvalues"
)

// values returns what the ledger's rules need of these arguments, which are the call's own, an approver's edit, or the
// lowered ones.
func (e *evaluation) values(raw []byte) events.Values {
	needed := e.Policy.ValuesNeeded(e.call)
	if e.call.Metering.HidesArguments() {
		return argvalues.Lacking(needed, events.ValueHidden)
	}
	return argvalues.Read(needed, raw, e.digest)
}
