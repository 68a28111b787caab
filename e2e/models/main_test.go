// These tests cover the model proxy, with the official SDKs in front of it and a fake provider behind it.
package models_test

import (
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
