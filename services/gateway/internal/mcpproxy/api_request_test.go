package mcpproxy

import (
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

func TestAnAPIsCredentialIsSentAndRedactedInEachForm(t *testing.T) {
	for _, test := range []struct {
		server                       policy.APIServer
		secret, header, sent, answer string
	}{
		{policy.APIServer{}, "abc/defgh=", "Authorization", "Bearer abc/defgh=", `["abc\/defgh\u003d"]`},
		{policy.APIServer{}, "abc/defgh=", "Authorization", "Bearer abc/defgh=", `["abc%2Fdefgh%3D"]`},
		{policy.APIServer{Auth: policy.APIAuthBasic}, "ann:password", "Authorization", "Basic YW5uOnBhc3N3b3Jk", `["YW5uOnBhc3N3b3Jk"]`},
		{policy.APIServer{Auth: policy.APIAuthBasic}, "ann:password", "Authorization", "Basic YW5uOnBhc3N3b3Jk", `["password"]`},
		{policy.APIServer{Auth: policy.APIAuthKey, AuthHeader: "x-key"}, "Token abcdefgh", "X-Key", "Token abcdefgh", `["abcdefgh"]`},
	} {
		header := http.Header{}
		setCredential(header, &test.server, test.secret)
		if len(header) != 1 || header.Get(test.header) != test.sent {
			t.Errorf("%s is sent as %v", test.secret, header)
		}
		var r callResult
		r.setAPIResponse(http.StatusOK, "application/json", []byte(test.answer), secretForms(&test.server, test.secret)...)
		if string(r.Result) != `["[redacted]"]` {
			t.Errorf("%s comes back as %s", test.answer, r.Result)
		}
	}
}

func TestAnAnswerThatIsNotTextKeepsItsBytes(t *testing.T) {
	body := []byte{0x89, 'P', 'N', 'G'}
	if !isFile("image/png", body) || isFile("text/csv; charset=latin1", body) || isFile("", nil) {
		t.Error("only the image is a file")
	}
	var r callResult
	r.setFile("image/png", body, nil)
	if string(r.Result) != `{"content_type":"image/png","base64":"iVBORw=="}` || !strings.Contains(string(fileResponse(&r)), `"blob":"iVBORw=="`) {
		t.Errorf("got %s and %s", r.Result, fileResponse(&r))
	}
}
