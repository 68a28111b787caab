// These tests run the README and the pages under docs/: their shell blocks, programs, policies, SQL and links, and each
// way to install Remit.
package manual_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutRace(m) }
