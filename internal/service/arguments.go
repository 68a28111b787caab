package service

import (
	"context"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// LoadArguments returns a call's stored arguments, after growing the claim by the memory needed to parse them. The
// gateway cannot claim that memory in advance, because the request that needs the arguments is small.
func (p Platform) LoadArguments(ctx context.Context, claim *fair.Claim, ref, callID string) ([]byte, error) {
	fetching := payloads.MaxSizeOf(ref)
	if err := claim.Grow(ctx, fair.Working, fetching); err != nil {
		return nil, err
	}
	raw, err := p.Payloads.Get(ctx, ref, payloads.Arguments, callID)
	if err != nil {
		return nil, err
	}
	return raw, claim.Grow(ctx, fair.Working, arguments.Memory(raw)-fetching)
}
