// These tests cover what Remit can show afterwards: the log and its checkpoints, ClickHouse, reports, payloads,
// webhooks and telemetry.
package audit_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
