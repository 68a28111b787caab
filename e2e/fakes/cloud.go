package fakes

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
)

// VertexPath is the path of the one project and location that a Cloud has.
const VertexPath = "/v1/projects/p/locations/global"

// Cloud is Amazon Bedrock under /bedrock, Vertex AI under VertexPath, Azure under /azure, and their token services. It
// checks each request as its cloud does, and has a fake provider write the answer.
type Cloud struct {
	*httptest.Server
	// Distrusts makes the token services refuse the workload.
	Distrusts atomic.Bool
	// TokenRequests counts the requests for credentials, and RejectedBetas the calls that had an unknown beta flag.
	TokenRequests, RejectedBetas atomic.Int64

	provider  http.Handler
	googleKey *rsa.PrivateKey
}

// cloudBetas are the only beta flags that Bedrock and Vertex AI accept here.
var cloudBetas = []string{"claude-code-20250219", "interleaved-thinking-2025-05-14", "context-management-2025-06-27", "effort-2025-11-24"}

// cloudCall is an authenticated request for a model.
type cloudCall struct {
	http.ResponseWriter
	*http.Request
	body object
}

// NewCloud starts the clouds, with TLS, in front of a Provider's or a ScriptedProvider's server.
func NewCloud(provider *httptest.Server) *Cloud {
	c := &Cloud{provider: provider.Config.Handler}
	c.googleKey, _ = rsa.GenerateKey(rand.Reader, 2048)
	mux := http.NewServeMux()
	c.serveIdentities(mux)
	handle := func(pattern string, isAuthentic func(*http.Request, []byte) bool, serve func(cloudCall)) {
		mux.HandleFunc("POST "+pattern, func(w http.ResponseWriter, r *http.Request) {
			call := cloudCall{ResponseWriter: w, Request: r}
			raw, _ := io.ReadAll(r.Body)
			switch {
			case !isAuthentic(r, raw) || r.Header.Get("X-Api-Key")+r.Header.Get("Api-Key") != "":
				answer(w, http.StatusForbidden, object{"message": "not authorized: " + r.Header.Get("Authorization")})
			case json.Unmarshal(raw, &call.body) != nil:
				answer(w, http.StatusBadRequest, object{"message": "the body is not JSON"})
			default:
				serve(call)
			}
		})
	}
	bearer := func(scope string) func(*http.Request, []byte) bool {
		return func(r *http.Request, _ []byte) bool {
			return r.Header.Get("Authorization") == "Bearer "+tokenFor(scope)
		}
	}
	native := func(call cloudCall) { c.relay(call, "/v1/"+call.PathValue("rest")) }
	handle("/bedrock/anthropic/v1/messages", hasAWSSignature, func(call cloudCall) {
		if c.acceptsBetaHeader(call) {
			c.relay(call, "/v1/messages")
		}
	})
	handle("/bedrock/model/{id}/{action}", hasAWSSignature, c.invokeModel)
	handle("/bedrock/openai/v1/{rest...}", hasAWSSignature, func(call cloudCall) {
		if rest := call.PathValue("rest"); rest == "chat/completions" || rest == "responses" {
			native(call)
			return
		}
		call.ResponseWriter.Header().Set("Content-Type", "application/json")
		fmt.Fprint(call.ResponseWriter, `{"Output":{"__type":"com.amazon.coral.service#UnknownOperationException"},"Version":"1.0"}`)
	})
	handle(VertexPath+"/publishers/anthropic/models/{action}", bearer(googleScope), c.rawPredict)
	handle(VertexPath+"/endpoints/openapi/chat/completions", bearer(googleScope), func(call cloudCall) { c.relay(call, "/v1/chat/completions") })
	handle("/azure/anthropic/v1/{rest...}", bearer("https://ai.azure.com/.default"), native)
	handle("/azure/openai/v1/{rest...}", bearer("https://cognitiveservices.azure.com/.default"), native)
	c.Server = httptest.NewTLSServer(mux)
	return c
}

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// ask returns the provider's whole answer to a call.
func (c *Cloud) ask(call cloudCall, path string) *httptest.ResponseRecorder {
	encoded, _ := json.Marshal(call.body)
	request := httptest.NewRequestWithContext(call.Context(), http.MethodPost, path, bytes.NewReader(encoded))
	request.Header = call.Request.Header.Clone()
	request.Header.Set("Authorization", "Bearer "+ProviderKey)
	request.Header.Set("X-Api-Key", ProviderKey)
	recorder := httptest.NewRecorder()
	c.provider.ServeHTTP(recorder, request)
	return recorder
}

func (c *Cloud) relay(call cloudCall, path string) {
	answered := c.ask(call, path)
	maps.Copy(call.ResponseWriter.Header(), answered.Header())
	call.WriteHeader(answered.Code)
	_, _ = answered.Body.WriteTo(call.ResponseWriter)
}

func (c *Cloud) acceptsBetaHeader(call cloudCall) bool {
	flags := strings.FieldsFunc(strings.Join(call.Request.Header.Values("Anthropic-Beta"), ","), func(r rune) bool { return r == ',' })
	unknown := slices.DeleteFunc(flags, func(flag string) bool { return slices.Contains(cloudBetas, flag) })
	if len(unknown) > 0 {
		c.RejectedBetas.Add(1)
		Refuse(call.ResponseWriter, http.StatusBadRequest, "Unexpected value(s) `"+strings.Join(unknown, "`, `")+"` for the `anthropic-beta` header.")
	}
	return len(unknown) == 0
}

// takeVersion reports whether the body names the cloud's version of the API, and makes the call Anthropic's own.
func (call cloudCall) takeVersion(version string) bool {
	given := call.body["anthropic_version"]
	delete(call.body, "anthropic_version")
	call.Request.Header.Set("Anthropic-Version", "2023-06-01")
	return given == version && call.URL.RawQuery == ""
}

func (c *Cloud) rawPredict(call cloudCall) {
	model, method, _ := strings.Cut(call.PathValue("action"), ":")
	wantedMethod := map[bool]string{false: "rawPredict", true: "streamRawPredict"}[call.body["stream"] == true]
	switch isCount := model == "count-tokens"; {
	case !call.takeVersion("vertex-2023-10-16") || method != wantedMethod || isCount != (call.body["model"] != nil):
		answer(call.ResponseWriter, http.StatusBadRequest, object{"error": object{"code": 400, "message": "malformed", "status": "INVALID_ARGUMENT"}})
	case !c.acceptsBetaHeader(call):
	case isCount:
		c.relay(call, "/v1/messages/count_tokens")
	default:
		call.body["model"] = model
		c.relay(call, "/v1/messages")
	}
}

// invokeModel takes the last part of an id, which may be an ARN, for the provider's name of the model.
func (c *Cloud) invokeModel(call cloudCall) {
	w := call.ResponseWriter
	flags, _ := call.body["anthropic_beta"].([]any)
	delete(call.body, "anthropic_beta")
	if slices.ContainsFunc(flags, func(flag any) bool { return !slices.Contains(cloudBetas, fmt.Sprint(flag)) }) {
		c.RejectedBetas.Add(1)
		answer(w, http.StatusBadRequest, object{"message": "invalid beta flag"})
		return
	}
	if !call.takeVersion("bedrock-2023-05-31") || call.body["model"] != nil || call.body["stream"] != nil {
		answer(w, http.StatusBadRequest, object{"message": "Malformed input request"})
		return
	}
	call.body["model"] = path.Base(call.PathValue("id"))
	call.body["stream"] = call.PathValue("action") == "invoke-with-response-stream"
	answered := c.ask(call, "/v1/messages")
	w.Header().Set("X-Amzn-Requestid", "aws-request-1")
	switch {
	case answered.Code != http.StatusOK:
		var refusal struct{ Error struct{ Message string } }
		_ = json.Unmarshal(answered.Body.Bytes(), &refusal)
		answer(w, answered.Code, object{"message": refusal.Error.Message})
	case call.body["stream"] == false:
		w.Header().Set("Content-Type", "application/json")
		_, _ = answered.Body.WriteTo(w)
	default:
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
		for line := range bytes.Lines(answered.Body.Bytes()) {
			if event, isData := bytes.CutPrefix(line, []byte("data: ")); isData {
				_, _ = w.Write(chunkFrame(bytes.TrimSpace(event)))
				_ = http.NewResponseController(w).Flush()
			}
		}
	}
}

// chunkFrame encodes an event in AWS's binary framing, without AWS's library.
func chunkFrame(event []byte) []byte {
	const stringType, framingBytes = 7, 16
	var headers []byte
	for name, value := range map[string]string{":message-type": "event", ":event-type": "chunk", ":content-type": "application/json"} {
		headers = append(append(headers, byte(len(name))), name...)
		headers = append(binary.BigEndian.AppendUint16(append(headers, stringType), uint16(len(value))), value...)
	}
	payload, _ := json.Marshal(object{"bytes": event, "p": "abcdefgh"})
	frame := binary.BigEndian.AppendUint32(nil, uint32(framingBytes+len(headers)+len(payload)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
	frame = slices.Concat(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame)), headers, payload)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
}
