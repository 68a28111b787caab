package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// The errors with which [Verifier.Verify] rejects a permit. Any other error means that the permit could not be checked.
// The call must not run in either case.
var (
	ErrBadPermit      = errors.New("the permit is missing, malformed, or not signed by Remit")
	ErrExpired        = errors.New("the permit has expired")
	ErrFromTheFuture  = errors.New("the permit was issued by a clock that is ahead of this one")
	ErrOtherTool      = errors.New("the permit is for another tool")
	ErrOtherArguments = errors.New("the permit is for other arguments")
	ErrObserved       = errors.New("the policy does not allow this call, which was let through only because it is observed")
	ErrReplayed       = errors.New("the permit has already been used, or is older than the verifier")
)

// maxClockLead limits how far Remit's clock may be ahead of a tool's. Without it, a permit from a clock that is a year
// ahead would be valid for a year.
const maxClockLead = time.Minute

// Verifier checks permits for a tool server, and spend tokens for a merchant. It contacts Remit only to fetch its
// public keys. Create it with [NewVerifier] or [NewOfflineVerifier]. It is safe for concurrent use.
type Verifier struct {
	// Used records the permits that have been accepted. The default is in this process's memory. A tool with several
	// replicas must set a shared store before the first check, or each replica would accept the same permit once.
	Used UsedPermits
	// AcceptObserved makes the verifier accept the permit of a call that is allowed only because it is observed. Such
	// a permit has Would set. By default it is rejected with [ErrObserved].
	AcceptObserved bool
	// Now returns the current time. It defaults to [time.Now].
	Now func() time.Time

	keys *keySet
}

// NewVerifier returns a verifier that fetches public keys from the Remit gateway at an address. It fetches them again
// when it sees an unknown key id, or when its copy is [KeyCacheLifetime] old. While it needs keys and cannot fetch
// them, it accepts nothing.
//
// Create one verifier when the tool starts, and reuse it. It rejects permits that were issued before it was created,
// because an earlier process may have accepted them.
func NewVerifier(address string) *Verifier {
	remit := New(address, "")
	return newVerifier(&keySet{fetch: remit.JWKS})
}

// NewOfflineVerifier returns a verifier that trusts the given keys and never contacts Remit. It therefore never learns
// that a key has been added or retired.
func NewOfflineVerifier(keys api.JWKS) *Verifier {
	return newVerifier(&keySet{fetch: func(context.Context) (*api.JWKS, error) { return &keys, nil }})
}

func newVerifier(keys *keySet) *Verifier {
	v := &Verifier{Now: time.Now, keys: keys}
	v.Used = newMemoryStore(func() time.Time { return v.Now() })
	return v
}

// Verify checks that a permit is signed by Remit, has not expired, and is for this tool and exactly these JSON
// arguments. It then marks the permit as used, and returns its claims. A second call with the same permit fails with
// [ErrReplayed].
func (v *Verifier) Verify(ctx context.Context, token, tool string, arguments []byte) (*api.Permit, error) {
	permit := new(api.Permit)
	if err := v.parseSigned(ctx, token, permit, api.PermitType, api.ObservedPermitType); err != nil {
		return nil, err
	}
	hash, err := api.ArgumentsSHA256(arguments)
	switch {
	case v.Now().Unix() >= permit.ExpiresAt:
		return nil, ErrExpired
	case permit.IssuedAt > v.Now().Add(maxClockLead).Unix():
		return nil, ErrFromTheFuture
	case tool == "" || permit.Tool != tool:
		return nil, ErrOtherTool
	case err != nil || permit.ArgumentsSHA256 != hash:
		return nil, ErrOtherArguments
	case permit.Would != nil && !v.AcceptObserved:
		return nil, ErrObserved
	}
	first, err := v.Used.Use(ctx, permit)
	if err != nil {
		return nil, fmt.Errorf("record the permit's use: %w", err)
	}
	if !first {
		return nil, ErrReplayed
	}
	return permit, nil
}

// parseSigned verifies a JWS whose typ header is one of types, and decodes its payload into claims. It returns
// ErrBadPermit if the JWS is of another type or not signed by Remit, and another error if the keys could not be fetched.
func (v *Verifier) parseSigned(ctx context.Context, token string, claims any, types ...string) error {
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return ErrBadPermit
	}
	if typ, _ := signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType].(string); !slices.Contains(types, typ) {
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
