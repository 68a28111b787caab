// These tests cover the decision path over HTTP and NATS: the guarantees, limits, keys and their authority, costs,
// replay, bad input and overload.
package decisions_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
