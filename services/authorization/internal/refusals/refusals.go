// Package refusals limits how fast a key's refused calls can fill the log and the payload store.
//
// A refused call counts against no budget, yet it is recorded like any other. Whether a call is refused is known only
// after the ledger has answered, and by then its judgement is stored. So authorization reserves part of the key's
// allowance before it records any judgement, and gives it back if the call is not refused.
package refusals

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

const (
	// loggedBytesPerRefusal limits the logged arguments of refused calls: a key may store this much for each refusal
	// that its rate allows.
	loggedBytesPerRefusal = 1 << 10
	// loggedBytesBurst limits how long a key can save up that allowance.
	loggedBytesBurst = 160 * time.Second
	// entryOverhead is the number of bytes that the payload store adds to an entry.
	entryOverhead = 512
)

// Limiter holds the allowances of all keys. It is safe for concurrent use. Denials by the policy and refusals by the
// ledger have separate allowances, so that a flood of denials cannot keep out a call that the policy allows.
type Limiter struct{ byPolicy, byLedger allowances }

type allowances struct{ count, loggedBytes *fair.Allowance }

// NewLimiter returns a Limiter that allows each key this many refusals a second, after a burst.
func NewLimiter(perSecond int) Limiter {
	return Limiter{byPolicy: newAllowances(perSecond), byLedger: newAllowances(perSecond)}
}

func newAllowances(perSecond int) allowances {
	return allowances{
		count:       service.NewRefusalAllowance(perSecond),
		loggedBytes: fair.NewAllowance(perSecond*loggedBytesPerRefusal, loggedBytesBurst),
	}
}

// Reserve sets aside one refusal for a call, and room for its logged arguments if it has any. It reports whether there
// are arguments that may be logged. If there is no room for them, a denied call is recorded without them, but a call
// that may yet be allowed cannot be. That call gets service.ErrTooManyRefusals, as does any call whose key has no
// refusal left. Reserve waits while only other reservations are in the way.
func (l Limiter) Reserve(ctx context.Context, into *Reservation, call *events.Call, isDenied bool, loggedBytes int) (mayLog bool, _ error) {
	from := l.byLedger
	if isDenied {
		from = l.byPolicy
	}
	if into.add(ctx, from.count, call, 1) {
		mayLog = loggedBytes > 0 && into.add(ctx, from.loggedBytes, call, loggedBytes+entryOverhead)
		if mayLog || loggedBytes == 0 || isDenied {
			return mayLog, nil
		}
	}
	into.Settle(false)
	return false, service.ErrTooManyRefusals
}

// ReserveNow is Reserve for a judgement that logs no arguments and is made under the runner's lock. It never waits. It
// reserves nothing for an event that is not a judgement.
func (l Limiter) ReserveNow(into *Reservation, event events.Data) (err error) {
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	switch event := event.(type) {
	case *events.IntentDenied:
		_, err = l.Reserve(noWait, into, &event.Call, true, 0)
	case *events.IntentCleared:
		_, err = l.Reserve(noWait, into, &event.Call, false, 0)
	}
	return err
}

// Reservation is what one judgement has set aside. The zero Reservation is empty and ready to use.
type Reservation []func(spent bool)

// Settle spends what was set aside, or gives it back. Only the first call has any effect.
func (r *Reservation) Settle(spent bool) {
	for _, settle := range *r {
		settle(spent)
	}
	*r = nil
}

func (r *Reservation) add(ctx context.Context, from *fair.Allowance, call *events.Call, amount int) (granted bool) {
	settle := from.Reserve(ctx, call.Tenant, call.TopKeyID(), amount)
	if settle != nil {
		*r = append(*r, settle)
	}
	return settle != nil
}
