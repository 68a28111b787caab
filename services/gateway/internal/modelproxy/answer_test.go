package modelproxy

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func TestTheProvidersKeyIsCutOutHoweverTheAnswerIsSplit(t *testing.T) {
	const secret = "sk-sk-secret"
	const answer = "a sk-" + secret + " b " + secret + secret + " sk-sk"
	for size := 1; size <= len(answer); size++ {
		recorder := httptest.NewRecorder()
		out := (&modelCall{exchange: &exchange{Exchange: &router.Exchange{Writer: recorder}}, secret: secret}).startAnswer(&http.Response{StatusCode: http.StatusOK}, nil)
		for piece := range slices.Chunk([]byte(answer), size) {
			_, _ = out.Write(piece)
		}
		out.end()
		if got := recorder.Body.String(); got != strings.ReplaceAll(answer, secret, "[redacted]") {
			t.Errorf("in pieces of %d: %s", size, got)
		}
	}
}
