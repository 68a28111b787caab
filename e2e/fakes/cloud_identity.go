package fakes

import (
	"crypto"
	"crypto/hmac"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// CloudSecret is part of every token and key that a Cloud issues.
	CloudSecret = "cloud-secret"
	// CloudRegion is the only region for which a Cloud accepts signatures.
	CloudRegion = "eu-west-1"

	workloadToken = "the-workloads-own-token"
	awsKeyID      = "ASIAEXAMPLE"
	awsSecretKey  = CloudSecret + "-key"
	awsSession    = CloudSecret + "-session"
	awsRole       = "arn:aws:iam::111111111111:role/remit"
	googleScope   = "https://www.googleapis.com/auth/cloud-platform"
)

// Env writes a workload's credential files into a folder, and returns the variables that point each cloud's library at
// them and at this fake. They also keep the libraries from a metadata service, a command-line tool and the user's home.
func (c *Cloud) Env(folder string) ([]string, error) {
	key, err := x509.MarshalPKCS8PrivateKey(c.googleKey)
	account, _ := json.Marshal(object{
		"type": "service_account", "client_email": "remit@p.iam.example", "token_uri": c.URL + "/google/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	write := func(name string, content []byte) string {
		path := filepath.Join(folder, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o600))
		return path
	}
	cache, _ := os.UserCacheDir() // where Remit finds the ClickHouse engine
	token := write("token", []byte(workloadToken))
	nowhere := "http://" + c.Listener.Addr().String() // as a proxy, the fake refuses every address beyond loopback
	variables := []string{
		"HOME=" + folder, "XDG_CACHE_HOME=" + cache,
		"SSL_CERT_FILE=" + write("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw})),
		"HTTP_PROXY=" + nowhere, "HTTPS_PROXY=" + nowhere, "NO_PROXY=", "no_proxy=",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL_STS=" + c.URL + "/sts", "AWS_ROLE_ARN=" + awsRole, "AWS_WEB_IDENTITY_TOKEN_FILE=" + token,
		"GOOGLE_APPLICATION_CREDENTIALS=" + write("google.json", account),
		"AZURE_TOKEN_CREDENTIALS=WorkloadIdentityCredential", "AZURE_AUTHORITY_HOST=" + c.URL, "AZURE_TENANT_ID=tenant", "AZURE_CLIENT_ID=remit",
		"AZURE_FEDERATED_TOKEN_FILE=" + token,
	}
	return variables, err
}

func (c *Cloud) serveIdentities(mux *http.ServeMux) {
	mux.HandleFunc("POST /sts", c.issuing(assumeRole))
	mux.HandleFunc("POST /google/token", c.issuing(c.issueGoogleToken))
	mux.HandleFunc("POST /tenant/oauth2/v2.0/token", c.issuing(issueEntraToken))
	mux.HandleFunc("GET /tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		tenant := c.URL + "/tenant"
		answer(w, http.StatusOK, object{
			"issuer": tenant + "/v2.0", "token_endpoint": tenant + "/oauth2/v2.0/token", "authorization_endpoint": tenant + "/oauth2/v2.0/authorize",
		})
	})
}

func (c *Cloud) issuing(issue func(http.ResponseWriter, url.Values)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c.TokenRequests.Add(1)
		if r.ParseForm() != nil || c.Distrusts.Load() {
			r.PostForm = nil
		}
		issue(w, r.PostForm)
	}
}

func assumeRole(w http.ResponseWriter, form url.Values) {
	w.Header().Set("Content-Type", "text/xml")
	if form.Get("Action") != "AssumeRoleWithWebIdentity" || form.Get("RoleArn") != awsRole || form.Get("WebIdentityToken") != workloadToken {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>%s</Message></Error></ErrorResponse>", CloudSecret)
		return
	}
	fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>%s</AccessKeyId>
		<SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration>
		</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
		awsKeyID, awsSecretKey, awsSession, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
}

func (c *Cloud) issueGoogleToken(w http.ResponseWriter, form url.Values) {
	parts := append(strings.Split(form.Get("assertion"), "."), "", "")
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	var claims struct{ Scope string }
	if rsa.VerifyPKCS1v15(&c.googleKey.PublicKey, crypto.SHA256, digest[:], signature) != nil || json.Unmarshal(payload, &claims) != nil {
		answer(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": CloudSecret})
		return
	}
	answer(w, http.StatusOK, object{"access_token": tokenFor(claims.Scope), "token_type": "Bearer", "expires_in": 3600})
}

func issueEntraToken(w http.ResponseWriter, form url.Values) {
	if form.Get("grant_type") != "client_credentials" || form.Get("client_id") != "remit" || form.Get("client_assertion") != workloadToken {
		answer(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "AADSTS700213: " + CloudSecret})
		return
	}
	scope, _, _ := strings.Cut(form.Get("scope"), " ")
	answer(w, http.StatusOK, object{"access_token": tokenFor(scope), "token_type": "Bearer", "expires_in": 3600})
}

func tokenFor(scope string) string { return CloudSecret + "-for-" + scope }

var sigV4Header = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

// hasAWSSignature checks Signature Version 4 from its specification, without AWS's library.
func hasAWSSignature(r *http.Request, body []byte) bool {
	given := sigV4Header.FindStringSubmatch(r.Header.Get("Authorization"))
	stamp := r.Header.Get("X-Amz-Date")
	signedAt, err := time.Parse("20060102T150405Z", stamp)
	if given == nil || err != nil || time.Since(signedAt).Abs() > 5*time.Minute || r.Header.Get("X-Amz-Security-Token") != awsSession {
		return false
	}
	scope := []string{stamp[:8], CloudRegion, "bedrock", "aws4_request"}
	signed := strings.Split(given[3], ";")
	if given[1] != awsKeyID || given[2] != strings.Join(scope, "/") || !slices.Contains(signed, "host") || !slices.Contains(signed, "x-amz-date") {
		return false
	}
	segments := strings.Split(r.URL.EscapedPath(), "/")
	for i, segment := range segments {
		segments[i] = url.QueryEscape(segment) // the path as it was sent is escaped once more
	}
	canonical := []string{r.Method, strings.Join(segments, "/"), r.URL.Query().Encode()}
	for _, name := range signed {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		canonical = append(canonical, name+":"+strings.Join(strings.Fields(value), " "))
	}
	canonical = append(canonical, "", given[3], fmt.Sprintf("%x", sha256.Sum256(body)))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", stamp, given[2], sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	key := []byte("AWS4" + awsSecretKey)
	for _, part := range append(scope, toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == given[4]
}
