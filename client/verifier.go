package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// Why a permit is refused. Any other error means that it could not be checked, which is no reason to run the call either.
var (
	ErrBadPermit      = errors.New("the permit is missing, malformed, or not signed by Remit")
	ErrExpired        = errors.New("the permit has expired")
	ErrFromTheFuture  = errors.New("the permit was issued by a clock that is ahead of this one")
	ErrOtherTool      = errors.New("the permit is for another tool")
	ErrOtherArguments = errors.New("the permit is for other arguments")
	ErrReplayed       = errors.New("the permit has already been used, or is older than the verifier")
)

// maxClockLead is how far Remit's clock may be ahead of a tool's. Without a bound, a permit from a clock that is a year ahead would last a year.
const maxClockLead = time.Minute

// Verifier checks permits for a tool server and spend tokens for a merchant, offline but for fetching Remit's public keys. It is safe for concurrent use.
type Verifier struct {
	// Used remembers permits. It is this process's memory, unless it is replaced before the first check.
	// A tool with several replicas needs one that they share, or each would accept the same permit once.
	Used UsedPermits
	// Now is the clock.
	Now func() time.Time

	keys *keySet
}

// NewVerifier returns a verifier that fetches keys from the Remit at an address, and again when it meets a new one or
// its copy is KeyCacheLifetime old. It accepts nothing while it needs keys and cannot fetch them.
// Make it once, as the tool starts: it refuses a permit issued before then, which an earlier process may have accepted.
func NewVerifier(address string) *Verifier {
	remit := New(address, "")
	return newVerifier(&keySet{fetch: remit.JWKS})
}

// NewOfflineVerifier returns a verifier that trusts these keys, and never asks for others. So it never learns that one is retired.
func NewOfflineVerifier(keys api.JWKS) *Verifier {
	return newVerifier(&keySet{fetch: func(context.Context) (*api.JWKS, error) { return &keys, nil }})
}

func newVerifier(keys *keySet) *Verifier {
	v := &Verifier{Now: time.Now, keys: keys}
	v.Used = newMemory(func() time.Time { return v.Now() })
	return v
}

// Verify checks that a permit is genuine, current, and for this tool and exactly these arguments; and uses it up.
func (v *Verifier) Verify(ctx context.Context, token, tool string, arguments []byte) (*api.Permit, error) {
	permit := new(api.Permit)
	if err := v.open(ctx, token, api.PermitType, permit); err != nil {
		return nil, err
	}
	switch hash, err := api.ArgumentsSHA256(arguments); {
	case v.Now().Unix() >= permit.ExpiresAt:
		return nil, ErrExpired
	case permit.IssuedAt > v.Now().Add(maxClockLead).Unix():
		return nil, ErrFromTheFuture
	case tool == "" || permit.Tool != tool:
		return nil, ErrOtherTool
	case err != nil || permit.ArgumentsSHA256 != hash:
		return nil, ErrOtherArguments
	}
	if first, err := v.Used.Use(ctx, permit); err != nil {
		return nil, fmt.Errorf("record the permit's use: %w", err)
	} else if !first {
		return nil, ErrReplayed
	}
	return permit, nil
}

// open reads the claims of a JWS of one type. The error is ErrBadPermit unless Remit has signed it.
func (v *Verifier) open(ctx context.Context, token, typ string, claims any) error {
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil || signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType] != typ {
		return ErrBadPermit
	}
	key, err := v.keys.find(ctx, signed.Signatures[0].Protected.KeyID, v.Now())
	if err != nil {
		return err
	}
	if payload, err := signed.Verify(key); err != nil || json.Unmarshal(payload, claims) != nil {
		return ErrBadPermit
	}
	return nil
}
