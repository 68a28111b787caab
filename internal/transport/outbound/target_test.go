package outbound

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

func resolveTo(value string) (Target, error) {
	return Resolve(policy.SharedAddress("${secret:node}"), func(string) string { return value })
}

func TestACredentialThatIsNoURLIsRefusedWithoutBeingShown(t *testing.T) {
	for _, value := range []string{"", "hunter2", "ftp://hunter2.example", "https://a.example:hunter2", "https:///hunter2"} {
		if _, err := resolveTo(value); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "REMIT_SECRET_NODE") {
			t.Errorf("%q: got %v", value, err)
		}
	}
}

func TestNoPartOfASecretURLStaysInAnError(t *testing.T) {
	const address = "https://ann:hunter2hunter2@hidden.example:8443/projects/k1?token=a%2Fb%2Bcdefgh"
	target, _ := resolveTo(address + "\n")
	cause := fmt.Errorf("lookup hidden.example: %w", context.DeadlineExceeded)
	err := target.RedactError(fmt.Errorf("the keys: %w", &url.Error{Op: "Get", URL: "https://ann:***@hidden.example:8443/projects/k1", Err: cause}))
	if want := "the keys: lookup REMIT_SECRET_NODE: context deadline exceeded"; err.Error() != want || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	got := target.Redact("no /projects/k1/chat for a/b+cdefgh, a%2Fb%2Bcdefgh or hunter2hunter2")
	if want := "no [redacted]/chat for [redacted], [redacted] or [redacted]"; got != want || target.URL != address {
		t.Errorf("got %s, at %q", got, target.URL)
	}
	if secrets := target.Secrets(); slices.Contains(secrets, "projects") || !slices.Contains(secrets, "a/b+cdefgh") {
		t.Errorf("a successful answer would lose %q", secrets)
	}
}
