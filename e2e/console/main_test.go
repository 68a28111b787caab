// These tests cover the console: its pages, forms and sign-in, over plain HTTP and in a real browser.
package console_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
