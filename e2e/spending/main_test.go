// These tests cover tasks, spend tokens, each rail against its fake, and reconciliation.
package spending_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
