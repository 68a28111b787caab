package modelproxy

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func TestTheProvidersKeyIsRedactedHoweverTheResponseIsSplit(t *testing.T) {
	const secret = "sk-sk-secret"
	const body = "a sk-" + secret + " b " + secret + secret + " sk-sk"
	for size := 1; size <= len(body); size++ {
		recorder := httptest.NewRecorder()
		call := &modelCall{exchange: &exchange{Exchange: &router.Exchange{Writer: recorder}}, providerKey: secret}
		out := call.startResponse(&http.Response{StatusCode: http.StatusOK}, nil)
		for piece := range slices.Chunk([]byte(body), size) {
			_, _ = out.Write(piece)
		}
		out.end()
		if got := recorder.Body.String(); got != strings.ReplaceAll(body, secret, "[redacted]") {
			t.Errorf("in pieces of %d: %s", size, got)
		}
	}
}
