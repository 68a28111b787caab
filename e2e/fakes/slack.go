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

// What the fake Slack takes, and signs with.
//
//nolint:gosec // they open nothing
const (
	SlackBotToken      = "xoxb-fake-bot"
	SlackAppToken      = "xapp-fake-app"
	SlackSigningSecret = "fake-signing-secret"
	SlackChannel       = "C0000000001"
)

// Slack is as strict as the real one about tokens, channels, Block Kit, triggers and Retry-After.
type Slack struct {
	*httptest.Server

	mu        sync.Mutex
	cards     []Message
	forms     []Form
	private   map[string][]string // by user
	triggers  map[string]bool
	serial    int
	scripts   map[string][]string
	calmAt    map[string]time.Time
	faults    []string
	hang      chan struct{}
	connected *socket
}

// Message is one that has been posted, as it last was.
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

// NewSlack starts one on loopback.
func NewSlack() *Slack {
	s := &Slack{private: map[string][]string{}, triggers: map[string]bool{}, scripts: map[string][]string{}, calmAt: map[string]time.Time{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("POST /reply/{user}", s.serveReply)
	mux.HandleFunc("GET /socket", s.serveSocket)
	s.Server = httptest.NewServer(mux)
	return s
}

// Env points a Remit at it.
func (s *Slack) Env() []string {
	return []string{"REMIT_SLACK_API_URL=" + s.URL + "/api", "REMIT_SLACK_BOT_TOKEN=" + SlackBotToken, "REMIT_SLACK_SIGNING_SECRET=" + SlackSigningSecret}
}

// Fail has the next calls of a method fail, each with 429, 503 or an error code.
func (s *Slack) Fail(method string, failures ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[method] = append(s.scripts[method], failures...)
}

// Hang leaves every request unanswered until the function is called.
func (s *Slack) Hang() (resume func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hang := make(chan struct{})
	s.hang = hang
	return sync.OnceFunc(func() { close(hang) })
}

func (s *Slack) enter() (leave func()) {
	s.mu.Lock()
	if hang := s.hang; hang != nil {
		s.mu.Unlock()
		<-hang
		s.mu.Lock()
	}
	return s.mu.Unlock
}

func read[T any](s *Slack, list func() []T) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(list())
}

// Cards returns the channel's messages.
func (s *Slack) Cards() []Message { return read(s, func() []Message { return s.cards }) }

// Forms returns the modals that have been opened.
func (s *Slack) Forms() []Form { return read(s, func() []Form { return s.forms }) }

// Told returns what only one user has been shown.
func (s *Slack) Told(user string) []string {
	return read(s, func() []string { return s.private[user] })
}

// Faults lists the requests that the real Slack would have refused or frowned on.
func (s *Slack) Faults() []string { return read(s, func() []string { return s.faults }) }

func (s *Slack) serveAPI(w http.ResponseWriter, r *http.Request) {
	defer s.enter()()
	method, answer := r.PathValue("method"), object{}
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	token, failure := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")+r.PostFormValue("token"), ""
	if script := s.scripts[method]; len(script) > 0 {
		failure, s.scripts[method] = script[0], script[1:]
	}
	if time.Now().Before(s.calmAt[method]) {
		s.faults, failure = append(s.faults, method+" was called before its Retry-After"), "429"
	}
	switch {
	case failure == "429":
		s.calmAt[method] = time.Now().Add(time.Second)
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
	case method == "views.open":
		failure = s.open(r.Body)
	default:
		failure = "unknown_method"
	}
	if answer["ok"] = failure == ""; failure != "" {
		answer["error"] = failure
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Slack) fault(code string, cause any) string {
	s.faults = append(s.faults, fmt.Sprint(code, ": ", cause))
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
		return s.fault("message_not_found", message.TS)
	case length(message.Text) > 4000:
		return s.fault("msg_too_long", length(message.Text))
	case err != nil:
		return s.fault("invalid_blocks_format", err)
	case strings.ContainsAny(message.Text, "<>") || form.Get("mrkdwn") != "false" || form.Get("parse") != "none" || form.Has("link_names") ||
		form.Get("unfurl_links") != "false" || form.Get("unfurl_media") != "false":
		s.fault("the text would be parsed", form)
	}
	if err := checkBlocks(message.Blocks, 50); err != nil {
		return s.fault("invalid_blocks", err)
	}
	if update {
		message.Updates = s.cards[at].Updates + 1
		s.cards[at] = message
	} else {
		message.TS = fmt.Sprintf("1700000000.%06d", len(s.cards)+1)
		s.cards = append(s.cards, message)
	}
	answer["channel"], answer["ts"] = SlackChannel, message.TS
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
		return s.fault("invalid_arguments", err)
	}
	view := &request.View
	if !s.triggers[request.TriggerID] {
		return "exchanged_trigger_id"
	}
	delete(s.triggers, request.TriggerID)
	if err := checkForm(&view.Form, view.Title, view.Submit, view.Close); err != nil {
		return s.fault("invalid_arguments", err)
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
	if err := json.NewDecoder(r.Body).Decode(&reply); err != nil || checkBlocks(reply.Blocks, 50) != nil {
		s.fault("invalid_blocks", "in a reply")
	} else if reply.ResponseType == "in_channel" || reply.ReplaceOriginal == nil || *reply.ReplaceOriginal {
		s.fault("a reply is not private", "it would show in the channel, or replace the card")
	}
	s.private[r.PathValue("user")] = append(s.private[r.PathValue("user")], Message{Blocks: reply.Blocks}.Shown())
}
