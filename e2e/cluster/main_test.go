// These tests run the services of docker-compose.yml as local processes, with and without injected faults, and check
// the safety of an external NATS server and of TLS.
package cluster_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
