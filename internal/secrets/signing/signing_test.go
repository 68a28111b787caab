package signing

import (
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestATokenIsItsHeaderClaimsAndEd25519Signature(t *testing.T) {
	var signing sync.WaitGroup
	for n := range 8 {
		signing.Go(func() {
			random, seed := rand.NewChaCha8([32]byte{byte(n)}), make([]byte, ed25519.SeedSize)
			for i := range 200 {
				_, _ = random.Read(seed)
				signer, key := &Signer{Type: "test"}, &events.SigningKeyCreated{KeyID: "k"}
				signer.cache(key.KeyID, seed)
				text := strings.Repeat("a", int(random.Uint64()%2000))
				token := testbed.Must(signer.Sign(t.Context(), key, text))

				signed := fmt.Sprintf("%s.%s", base64url.EncodeToString([]byte(`{"alg":"EdDSA","kid":"k","typ":"test"}`)), base64url.EncodeToString([]byte(`"`+text+`"`)))
				if want := signed + "." + base64url.EncodeToString(ed25519.Sign(ed25519.NewKeyFromSeed(seed), []byte(signed))); token != want {
					t.Errorf("signature %d of signer %d is\n%s, want\n%s", i, n, token, want)
				}
			}
		})
	}
	signing.Wait()
}
