package authorization

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

const (
	// Refused calls may store loggedBytesPerRefusal of arguments for each refusal that their rate allows, and save that up for loggedSaving.
	loggedBytesPerRefusal = 1 << 10
	loggedSaving          = 160 * time.Second
	// entryOverhead is what the payload store adds to an entry.
	entryOverhead = 512
)

// refusals bounds how fast refused calls fill the disk. The policy's denials have allowances apart from the ledger's refusals,
// so that a flood of them keeps no call out that the policy allows.
type refusals struct{ byPolicy, byLedger allowances }

type allowances struct{ count, loggedBytes *fair.Allowance }

func newRefusals(perSecond int) refusals {
	fresh := func() allowances {
		return allowances{service.NewRefusalAllowance(perSecond), fair.NewAllowance(perSecond*loggedBytesPerRefusal, loggedSaving)}
	}
	return refusals{fresh(), fresh()}
}

// reservation is what a judgement takes of its key's allowances if it ends as a refusal. Only the ledger's answer tells, and by then it is stored.
type reservation []func(spent bool)

func (r *reservation) add(ctx context.Context, from *fair.Allowance, call *events.Call, amount int) (granted bool) {
	settle := from.Reserve(ctx, call.Tenant, call.KeyID, amount)
	if settle != nil {
		*r = append(*r, settle)
	}
	return settle != nil
}

func (r *reservation) settle(spent bool) {
	for _, settle := range *r {
		settle(spent)
	}
	*r = nil
}

// reserve reports whether a judgement's arguments, of which there may be none, can be logged. A denial is recorded without them if need be.
// A call that may be allowed cannot be, so it gets an error.
func (r refusals) reserve(ctx context.Context, into *reservation, call *events.Call, isDenied bool, loggedBytes int) (mayLog bool, err error) {
	from := r.byLedger
	if isDenied {
		from = r.byPolicy
	}
	if into.add(ctx, from.count, call, 1) {
		mayLog = loggedBytes > 0 && into.add(ctx, from.loggedBytes, call, loggedBytes+entryOverhead)
		if mayLog || loggedBytes == 0 || isDenied {
			return mayLog, nil
		}
	}
	into.settle(false)
	return false, service.ErrTooManyRefusals
}

// isRefusal is also true for a void judgement, which fills the log as much.
func (a *answer) isRefusal() bool { return a.stage == denied || a.stage == void }

// reserveNow is reserve for a judgement that is made under the runner's lock, and logs no arguments.
func (r refusals) reserveNow(into *reservation, judgement events.Data) (err error) {
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	switch judgement := judgement.(type) {
	case *events.IntentDenied:
		_, err = r.reserve(noWait, into, &judgement.Call, true, 0)
	case *events.IntentCleared:
		_, err = r.reserve(noWait, into, &judgement.Call, false, 0)
	}
	return err
}
