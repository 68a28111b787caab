package client

import (
	"errors"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestAnObservedPermitIsAcceptedOnlyOnRequest(t *testing.T) {
	verifier := offlineVerifier()
	hash, _ := api.ArgumentsSHA256([]byte("{}"))
	now := verifier.Now().Unix()
	token := signed(api.ObservedPermitType, api.Permit{
		ID: "call", Tool: "search", ArgumentsSHA256: hash, IssuedAt: now + 1, ExpiresAt: now + 60,
		Would: &api.Would{Decision: api.Deny, Reason: api.ReasonMissingScope},
	})
	if _, err := verifier.Verify(t.Context(), token, "search", []byte("{}")); !errors.Is(err, ErrObserved) {
		t.Fatalf("by default: %v", err)
	}
	verifier.AcceptObserved = true
	permit, err := verifier.Verify(t.Context(), token, "search", []byte("{}"))
	if err != nil || permit.Would.Reason != api.ReasonMissingScope {
		t.Fatalf("on request: %+v, %v", permit, err)
	}
}
