package cloudauth

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Failure says why there are no credentials. It is safe to log and to show to an agent.
type Failure struct {
	Cloud policy.Cloud
	Cause string
}

func (f *Failure) Error() string {
	return fmt.Sprintf("Remit has no credentials for the cloud %s: %s", f.Cloud, f.Cause)
}

// Fix tells an operator where the cloud's chain looks.
func (f *Failure) Fix() string {
	return map[policy.Cloud]string{
		policy.Bedrock: "Give the gateway an IAM role, or set AWS_PROFILE, or AWS_ROLE_ARN with AWS_WEB_IDENTITY_TOKEN_FILE.",
		policy.Vertex:  "Give the gateway a service account, or set GOOGLE_APPLICATION_CREDENTIALS.",
		policy.Azure:   "Give the gateway a managed identity, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_FEDERATED_TOKEN_FILE.",
	}[f.Cloud]
}

const (
	causeTimeout = "its token service did not answer in time"
	causeExpired = "those that it got have expired; check the machine's clock"
)

// entraCode matches the error codes of Entra ID, which say more than the OAuth code beside them.
var entraCode = regexp.MustCompile(`\bAADSTS[0-9]{4,8}\b`)

// refusalCode matches the error codes of OAuth, and of AWS's STS.
var refusalCode = regexp.MustCompile(`\b(invalid_(grant|client|request|scope|target)|unauthorized_client|access_denied|` +
	`PERMISSION_DENIED|AccessDenied|ExpiredToken(Exception)?|InvalidClientTokenId|InvalidIdentityToken|IDPRejectedClaim|IDPCommunicationError|` +
	`RegionDisabledException|SignatureDoesNotMatch|Throttling)\b`)

// otherCauses are tried in order. They match text, because the libraries flatten most of their errors into it.
var otherCauses = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`no EC2 IMDS role found|could not find default credentials`), "none were found on the machine"},
	{regexp.MustCompile(`failed to get shared config profile`), "the profile in AWS_PROFILE does not exist"},
	{regexp.MustCompile(`SSO (session|token)|reauth`), "the sign-in of the cloud's command-line tool has ended"},
	{regexp.MustCompile(`no such file or directory|is a directory`), "a file that the environment names is missing"},
	{regexp.MustCompile(`permission denied`), "a file that the environment names cannot be read"},
	{regexp.MustCompile(`x509: `), "the certificate of its token service is refused"},
	{regexp.MustCompile(`deadline exceeded|Client\.Timeout|i/o timeout`), causeTimeout},
	{regexp.MustCompile(`dial tcp|proxyconnect|connection reset`), "its token service cannot be reached"},
	{regexp.MustCompile(`(StatusCode:|RESPONSE|status code|cannot fetch token:) [345][0-9][0-9]`), "its token service answered with an error"},
	{regexp.MustCompile(`Attempted credentials`), "none were found on the machine"},
}

// causeOf describes a library's error in Remit's own words. The error itself is never shown, because it can quote a
// token service's answer or a credential program's output.
func causeOf(err error) string {
	text := err.Error()
	if code := cmp.Or(entraCode.FindString(text), refusalCode.FindString(text)); code != "" {
		return "its token service refused with " + code
	}
	for _, other := range otherCauses {
		if other.pattern.MatchString(text) {
			return other.cause
		}
	}
	return "the credentials that the environment names are malformed or incomplete"
}
