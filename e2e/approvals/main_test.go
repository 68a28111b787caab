// These tests cover calls that wait for a person, who votes through the API or in a fake Slack.
package approvals_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
