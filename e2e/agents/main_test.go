// These tests cover the ways in which agents are connected to Remit: hooks, `remit exec`, the real coding agents, and
// the Python and TypeScript clients.
package agents_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutRace(m) }
