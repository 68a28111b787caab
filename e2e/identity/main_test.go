// These tests cover who is acting: workloads, signing in, groups, and each person's own access upstream.
package identity_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
