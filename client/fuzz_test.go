package client

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

var (
	signingKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	base64url  = base64.RawURLEncoding.EncodeToString
	checkedAt  = time.Unix(1_800_000_000, 0).UTC()
)

// signed returns a JWS of the claims, signed with signingKey.
func signed(typ string, claims any) string {
	content := base64url([]byte(`{"alg":"EdDSA","kid":"k","typ":"`+typ+`"}`)) + "." + base64url(testbed.Must(json.Marshal(claims)))
	return content + "." + base64url(ed25519.Sign(signingKey, []byte(content)))
}

// withHeader replaces the header of a JWS. An empty header leaves the JWS unchanged.
func withHeader(token, header string) string {
	if _, rest, _ := strings.Cut(token, "."); header != "" {
		return base64url([]byte(header)) + "." + rest
	}
	return token
}

func offlineVerifier() *Verifier {
	verifier := NewOfflineVerifier(api.JWKS{Keys: []api.JWK{{KeyID: "k", X: base64url(signingKey.Public().(ed25519.PublicKey))}}})
	verifier.Now = func() time.Time { return checkedAt }
	return verifier
}

func FuzzOnlyTheSignedPermitPassesAndOnlyOnce(f *testing.F) {
	const arguments = `{"a":1,"b":"é"}`
	want := api.Permit{
		Tool: "search", ArgumentsSHA256: testbed.Must(api.ArgumentsSHA256([]byte(arguments))),
		IssuedAt: checkedAt.Unix(), ExpiresAt: checkedAt.Unix() + 1,
	}
	genuine := signed(api.PermitType, want)
	f.Add(genuine, "", "search", arguments)
	f.Add(genuine, "", "search", `{ "b": "\u00e9", "a": 1.0 }`)
	f.Add(genuine, "", "Search", `{"a":2}`)
	f.Add(genuine, `{"alg":"none","kid":"k","typ":"`+api.PermitType+`"}`, "search", arguments)
	f.Add(genuine, `{"alg":"EdDSA","kid":"other","typ":["`+api.PermitType+`"]}`, "search", arguments)
	f.Add(signed(api.SpendTokenType, want), "", "search", arguments)
	f.Fuzz(func(t *testing.T, token, header, tool, given string) {
		token = withHeader(token, header)
		verifier := offlineVerifier()
		got, err := verifier.Verify(t.Context(), token, tool, []byte(given))
		var values struct {
			A float64 `json:"a"`
			B string  `json:"b"`
		}
		decodeErr := json.Unmarshal([]byte(given), &values, json.RejectUnknownMembers(true))
		same := tool == want.Tool && decodeErr == nil && values.A == 1 && values.B == "é"
		if err != nil {
			refused := errors.Is(err, ErrBadPermit) || errors.Is(err, ErrOtherTool) || errors.Is(err, ErrOtherArguments)
			if !refused || (token == genuine && tool == want.Tool && given == arguments) {
				t.Errorf("unexpected error: %v", err)
			}
			return
		}
		if !same || !reflect.DeepEqual(*got, want) {
			t.Errorf("wrongly accepted, with the claims %+v", got)
		}
		if _, err := verifier.Verify(t.Context(), genuine, tool, []byte(given)); !errors.Is(err, ErrReplayed) {
			t.Errorf("second use: got %v; want ErrReplayed", err)
		}
	})
}

func FuzzOnlyTheSignedTokenCoversAChargeAndOnlyWithinItsTerms(f *testing.F) {
	want := api.SpendToken{
		MerchantID: "shop", Currency: "SEK", AmountCeilingMinor: 100,
		NotBefore: checkedAt, NotAfter: checkedAt.Add(time.Second),
	}
	genuine := signed(api.SpendTokenType, want)
	f.Add(genuine, "", "shop", "sek", int64(100))
	f.Add(genuine, "", "shop", "SEK", int64(101))
	f.Add(genuine, "", "other", "EUR", int64(-1))
	f.Add(genuine, `{"alg":"HS256","kid":"k","typ":"`+api.SpendTokenType+`"}`, "shop", "SEK", int64(1))
	f.Add(signed(api.PermitType, want), "", "shop", "SEK", int64(1))
	f.Fuzz(func(t *testing.T, token, header, merchant, currency string, amount int64) {
		token = withHeader(token, header)
		got, err := offlineVerifier().VerifyToken(t.Context(), token, Charge{MerchantID: merchant, AmountMinor: amount, Currency: currency})
		within := merchant == want.MerchantID && strings.EqualFold(currency, want.Currency) &&
			amount >= 0 && amount <= want.AmountCeilingMinor
		if _, refused := errors.AsType[*TokenError](err); err != nil && (!refused || (token == genuine && within)) {
			t.Errorf("unexpected error: %v", err)
		} else if err == nil && (!within || !reflect.DeepEqual(*got, want)) {
			t.Errorf("wrongly accepted, with the claims %+v", got)
		}
	})
}
