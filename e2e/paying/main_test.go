// These tests have the Go, Python and TypeScript clients pay a server that is built from the official x402 packages.
package paying_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
