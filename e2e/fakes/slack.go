package fakes

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// The tokens that the fake Slack accepts, the secret that it signs with, and its one channel.
//
//nolint:gosec // these are not real credentials
const (
	SlackBotToken      = "xoxb-fake-bot"
	SlackAppToken      = "xapp-fake-app"
	SlackSigningSecret = "fake-signing-secret"
	SlackChannel       = "C0000000001"
)

// Slack's limits on the blocks of a message and of a modal, and on the characters of a message's fallback text.
const (
	maxMessageBlocks = 50
	maxModalBlocks   = 100
	maxMessageText   = 4000
)

// Slack is Slack's Web API and Socket Mode. It is as strict as the real one about tokens, channels, Block Kit, triggers
// and Retry-After.
type Slack struct {
	*httptest.Server

	mu    sync.Mutex
	cards []Message
	forms []Form
	// ephemeral has the replies that only one user sees, by user.
	ephemeral map[string][]string // by user
	triggers  map[string]bool
	serial    int
	// failures has the coming failures of each method.
	failures map[string][]string
	// retryAt is when each rate-limited method may be called again.
	retryAt    map[string]time.Time
	violations []string
	hang       chan struct{}
	connected  *socket
	// scopes are the bot token's.
	scopes []string
}

// Message is the latest version of a posted message.
type Message struct {
	TS, Text string
	Blocks   []object
	Updates  int
}

// Form is a modal that has been opened.
type Form struct {
	CallbackID      string   `json:"callback_id"`
	PrivateMetadata string   `json:"private_metadata"`
	Blocks          []object `json:"blocks"`
}

// NewSlack starts a fake Slack.
func NewSlack() *Slack {
	s := &Slack{
		ephemeral: map[string][]string{}, triggers: map[string]bool{}, failures: map[string][]string{}, retryAt: map[string]time.Time{},
		scopes: []string{"chat:write", "channels:read", "groups:read", "users:read"},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("POST /reply/{user}", s.serveReply)
	mux.HandleFunc("GET /socket", s.serveSocket)
	s.Server = httptest.NewServer(mux)
	return s
}

// Env returns the settings that point Remit at the fake.
func (s *Slack) Env() []string {
	return []string{
		"REMIT_SLACK_API_URL=" + s.URL + "/api", "REMIT_SLACK_BOT_TOKEN=" + SlackBotToken,
		"REMIT_SLACK_SIGNING_SECRET=" + SlackSigningSecret,
	}
}

// Fail makes the next calls of a method fail, each with "429", "503" or one of Slack's error codes.
func (s *Slack) Fail(method string, failures ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[method] = append(s.failures[method], failures...)
}

// Hang leaves every request unanswered until resume is called.
func (s *Slack) Hang() (resume func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hang := make(chan struct{})
	s.hang = hang
	return sync.OnceFunc(func() { close(hang) })
}

// enter takes the lock for a request, after any Hang has ended.
func (s *Slack) enter() (leave func()) {
	s.mu.Lock()
	if hang := s.hang; hang != nil {
		s.mu.Unlock()
		<-hang
		s.mu.Lock()
	}
	return s.mu.Unlock
}

// cloneLocked copies one of the fake's lists under its lock.
func cloneLocked[T any](s *Slack, list func() []T) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(list())
}

// Cards returns the channel's messages.
func (s *Slack) Cards() []Message { return cloneLocked(s, func() []Message { return s.cards }) }

// Forms returns the modals that have been opened.
func (s *Slack) Forms() []Form { return cloneLocked(s, func() []Form { return s.forms }) }

// Ephemeral returns the replies that were shown only to this user.
func (s *Slack) Ephemeral(user string) []string {
	return cloneLocked(s, func() []string { return s.ephemeral[user] })
}

// Violations lists the requests that the real Slack would have rejected, or that would be unsafe there.
func (s *Slack) Violations() []string { return cloneLocked(s, func() []string { return s.violations }) }

func (s *Slack) serveAPI(w http.ResponseWriter, r *http.Request) {
	defer s.enter()()
	method := r.PathValue("method")
	answer := object{}
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.PostFormValue("token")
	failure := ""
	if script := s.failures[method]; len(script) > 0 {
		failure = script[0]
		s.failures[method] = script[1:]
	}
	if time.Now().Before(s.retryAt[method]) {
		s.violations = append(s.violations, method+" was called before its Retry-After")
		failure = "429"
	}
	switch {
	case failure == "429":
		s.retryAt[method] = time.Now().Add(time.Second)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	case failure == "503":
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case failure != "":
	case method == "apps.connections.open" && token == SlackAppToken:
		answer["url"] = "ws" + strings.TrimPrefix(s.URL, "http") + "/socket"
	case token != SlackBotToken:
		failure = "invalid_auth"
	case method == "chat.postMessage" || method == "chat.update":
		failure = s.write(r, method == "chat.update", answer)
	case method == "auth.test" || method == "conversations.info" || method == "users.info":
		failure = s.lookUp(w, r, answer)
	case method == "views.open":
		failure = s.open(r.Body)
	default:
		failure = "unknown_method"
	}
	answer["ok"] = failure == ""
	if failure != "" {
		answer["error"] = failure
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

// violation records a violation, and returns its error code.
func (s *Slack) violation(code string, cause any) string {
	s.violations = append(s.violations, fmt.Sprint(code, ": ", cause))
	return code
}

func (s *Slack) write(r *http.Request, update bool, answer object) (failure string) {
	form := r.PostForm
	message := Message{TS: form.Get("ts"), Text: form.Get("text")}
	at := slices.IndexFunc(s.cards, func(card Message) bool { return card.TS == message.TS })
	switch err := json.Unmarshal([]byte(form.Get("blocks")), &message.Blocks); {
	case form.Get("channel") != SlackChannel:
		return "channel_not_found"
	case update && at < 0:
		return s.violation("message_not_found", message.TS)
	case length(message.Text) > maxMessageText:
		return s.violation("msg_too_long", length(message.Text))
	case err != nil:
		return s.violation("invalid_blocks_format", err)
	case strings.ContainsAny(message.Text, "<>") || form.Get("mrkdwn") != "false" ||
		form.Get("parse") != "none" || form.Has("link_names") ||
		form.Get("unfurl_links") != "false" || form.Get("unfurl_media") != "false":
		s.violation("the text would be parsed", form)
	}
	if err := checkBlocks(message.Blocks, maxMessageBlocks); err != nil {
		return s.violation("invalid_blocks", err)
	}
	if update {
		message.Updates = s.cards[at].Updates + 1
		s.cards[at] = message
	} else {
		message.TS = fmt.Sprintf("1700000000.%06d", len(s.cards)+1)
		s.cards = append(s.cards, message)
	}
	answer["channel"] = SlackChannel
	answer["ts"] = message.TS
	return ""
}

func (s *Slack) open(body io.Reader) (failure string) {
	var request struct {
		TriggerID string `json:"trigger_id"`
		View      struct {
			Form
			Title, Submit, Close object
		}
	}
	if err := json.NewDecoder(body).Decode(&request); err != nil {
		return s.violation("invalid_arguments", err)
	}
	view := &request.View
	if !s.triggers[request.TriggerID] {
		return "exchanged_trigger_id"
	}
	delete(s.triggers, request.TriggerID)
	if err := checkForm(&view.Form, view.Title, view.Submit, view.Close); err != nil {
		return s.violation("invalid_arguments", err)
	}
	s.forms = append(s.forms, view.Form)
	return ""
}

func (s *Slack) serveReply(_ http.ResponseWriter, r *http.Request) {
	defer s.enter()()
	var reply struct {
		Blocks          []object
		ResponseType    string `json:"response_type"`
		ReplaceOriginal *bool  `json:"replace_original"`
	}
	if err := json.NewDecoder(r.Body).Decode(&reply); err != nil || checkBlocks(reply.Blocks, maxMessageBlocks) != nil {
		s.violation("invalid_blocks", "in a reply")
	} else if reply.ResponseType == "in_channel" || reply.ReplaceOriginal == nil || *reply.ReplaceOriginal {
		s.violation("a reply is not private", "it would show in the channel, or replace the card")
	}
	s.ephemeral[r.PathValue("user")] = append(s.ephemeral[r.PathValue("user")], Message{Blocks: reply.Blocks}.Shown())
}
