package issuer

import (
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestASnapshotChangesNothing(t *testing.T) {
	testbed.CheckSnapshots(t, events.Issuer, newState, func(s *state) any {
		rest, lapsing := *s, map[string]bool{} // no two states have the same pointers as keys
		for t := range s.lapsing {
			lapsing[t.Nonce] = s.tokens[t.Nonce] == t
		}
		rest.lapsing = nil
		return []any{rest, lapsing}
	})
}
