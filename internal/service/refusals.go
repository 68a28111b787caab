package service

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// refusalSaving is how long a key can save up its allowance of refusals.
const refusalSaving = 1000 * time.Second

// ErrTooManyRefusals is no decision, so nothing of its request is recorded.
var ErrTooManyRefusals = api.CodeOverloaded.Problemf("this key or its tenant has been refused too often, so this request was not decided; fix the cause, and retry later")

// NewRefusalAllowance bounds how fast one kind of refusal is recorded.
func NewRefusalAllowance(perSecond int) *fair.Allowance {
	return fair.NewAllowance(perSecond, refusalSaving)
}
