// These tests cover what is stored: backups, recovery, snapshots, key files, a full or damaged disk, a wrong clock, and
// the data folders of earlier versions.
package durability_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutRace(m) }
