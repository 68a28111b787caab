package service

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// refusalBurst is how many seconds' worth of refusals a key may use at once.
const refusalBurst = 1000 * time.Second

// ErrTooManyRefusals answers a key that has used up its allowance of refusals. It is not a decision, and is not
// recorded.
var ErrTooManyRefusals = api.CodeOverloaded.Problemf("this key or its tenant has been refused too often, so this request was not decided; fix the cause, and retry later")

// NewRefusalAllowance limits how fast one kind of refusal is recorded, so that a broken agent cannot fill the log.
func NewRefusalAllowance(perSecond int) *fair.Allowance {
	return fair.NewAllowance(perSecond, refusalBurst)
}
