package approval

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	slackBotToken      = "xoxb-fake"
	slackSigningSecret = "fake-signing-secret"
	slackChannelID     = "C0000000001"
)

// fakeSlack is Slack's Web API and its webhooks, for the channel contract. It enforces the documented limits of Block
// Kit, single-use triggers and Retry-After. Socket Mode is covered by the end-to-end tests.
type fakeSlack struct {
	t   *testing.T
	url string

	mu sync.Mutex
	// messages holds each message's blocks. Its index is the message's timestamp.
	messages [][]slackBlock
	form     *slackView
	private  map[string][]string
	// triggers says of each trigger id that has been issued whether it can still be used.
	triggers    map[string]bool
	failures    []serverFailure
	pausedUntil time.Time
}

type slackText struct {
	Type, Text string
	Emoji      *bool
}

type slackBlock struct {
	Type        string
	BlockID     string `json:"block_id"`
	Expand      bool
	Text, Label *slackText
	Fields      []slackText
	// Elements holds texts in a context block, and buttons in an actions block.
	Elements []json.RawMessage
	Element  struct {
		ActionID     string `json:"action_id"`
		InitialValue string `json:"initial_value"`
	}
}

type slackButton struct {
	ActionID string    `json:"action_id"`
	Value    string    `json:"value"`
	Text     slackText `json:"text"`
}

type slackView struct {
	CallbackID           string `json:"callback_id"`
	PrivateMetadata      string `json:"private_metadata"`
	Title, Submit, Close slackText
	Blocks               []slackBlock
}

type object = map[string]any

func newFakeSlack(t *testing.T) fakeChannel {
	f := &fakeSlack{t: t, private: map[string][]string{}, triggers: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/chat.postMessage", f.serveMessage)
	mux.HandleFunc("POST /api/chat.update", f.serveMessage)
	mux.HandleFunc("POST /api/views.open", f.serveOpenView)
	mux.HandleFunc("POST /reply/{user}", f.serveReply)
	mux.HandleFunc("/api/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("Slack has no %s %s", r.Method, r.URL.Path) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fakeSlack) configure(settings *Settings) {
	settings.Slack = SlackSettings{BotToken: slackBotToken, SigningSecret: slackSigningSecret, APIURL: f.url + "/api"}
}

func (f *fakeSlack) accountField(user string) string { return "slack_user_id: U" + user }

func (f *fakeSlack) addressField() string { return "slack_channel: " + slackChannelID }

// require fails the test if a request breaks one of Slack's rules.
func (f *fakeSlack) require(ok bool, format string, args ...any) bool {
	if !ok {
		f.t.Errorf("Slack would object: "+format, args...)
	}
	return ok
}

func (f *fakeSlack) decode(encoded []byte, into any) {
	err := json.Unmarshal(encoded, into)
	f.require(err == nil, "malformed JSON: %v", err)
}

func (f *fakeSlack) requireBotToken(r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	f.require(token == slackBotToken || r.PostFormValue("token") == slackBotToken, "%s lacks the bot token", r.URL.Path)
}

func (f *fakeSlack) failNext(failure serverFailure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures = append(f.failures, failure)
}

func (f *fakeSlack) serveFailure(w http.ResponseWriter) {
	failure := f.failures[0]
	f.failures = f.failures[1:]
	switch failure {
	case failureOutage:
		w.WriteHeader(http.StatusServiceUnavailable)
	case failureRateLimit:
		f.pausedUntil = time.Now().Add(time.Second)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case failureRefusal:
		fmt.Fprint(w, `{"ok":false,"error":"not_in_channel"}`)
	}
}

func (f *fakeSlack) serveMessage(w http.ResponseWriter, r *http.Request) {
	f.requireBotToken(r)
	f.require(!time.Now().Before(f.pausedUntil), "a request came before its Retry-After")
	if len(f.failures) > 0 {
		f.serveFailure(w)
		return
	}
	for field, want := range map[string]string{
		"channel": slackChannelID, "mrkdwn": "false", "parse": "none", "link_names": "", "unfurl_links": "false", "unfurl_media": "false",
	} {
		f.require(r.PostFormValue(field) == want, "%s is %q, and not %q", field, r.PostFormValue(field), want)
	}
	f.checkText(slackText{Text: r.PostFormValue("text")}, 4000)
	var blocks []slackBlock
	f.decode([]byte(r.PostFormValue("blocks")), &blocks)
	f.checkBlocks(blocks, 50)

	index := len(f.messages)
	if strings.HasSuffix(r.URL.Path, "update") {
		var err error
		index, err = strconv.Atoi(r.PostFormValue("ts"))
		if f.require(err == nil && index < len(f.messages), "there is no message %q", r.PostFormValue("ts")) {
			f.messages[index] = blocks
		}
	} else {
		f.messages = append(f.messages, blocks)
	}
	fmt.Fprintf(w, `{"ok":true,"channel":%q,"ts":"%d"}`, slackChannelID, index)
}

func (f *fakeSlack) serveOpenView(w http.ResponseWriter, r *http.Request) {
	var request struct {
		TriggerID string `json:"trigger_id"`
		View      slackView
	}
	f.require(json.NewDecoder(r.Body).Decode(&request) == nil, "the view is malformed")
	f.requireBotToken(r)
	f.require(f.triggers[request.TriggerID], "the trigger %q is unknown or used", request.TriggerID)
	f.triggers[request.TriggerID] = false
	for _, label := range []slackText{request.View.Title, request.View.Submit, request.View.Close} {
		f.checkText(label, 24)
	}
	f.checkBlocks(request.View.Blocks, 100)
	f.form = &request.View
	fmt.Fprint(w, `{"ok":true}`)
}

func (f *fakeSlack) serveReply(_ http.ResponseWriter, r *http.Request) {
	var reply struct {
		ResponseType    string `json:"response_type"`
		ReplaceOriginal bool   `json:"replace_original"`
		Blocks          []slackBlock
	}
	f.require(json.NewDecoder(r.Body).Decode(&reply) == nil, "the reply is malformed")
	f.require(reply.ResponseType == "ephemeral" && !reply.ReplaceOriginal, "the reply is not private")
	f.checkBlocks(reply.Blocks, 50)
	user := r.PathValue("user")
	f.private[user] = append(f.private[user], f.render(reply.Blocks).text)
}

func (f *fakeSlack) checkBlocks(blocks []slackBlock, maxBlocks int) {
	maxTextLengths := map[string]int{"header": 150, "section": 3000, "context": 3000, "actions": 75, "input": 2000}
	f.require(len(blocks) > 0 && len(blocks) <= maxBlocks, "there are %d blocks", len(blocks))
	for _, block := range blocks {
		f.require(maxTextLengths[block.Type] > 0, "a block has the type %q", block.Type)
		f.require(block.Type != "section" || block.Expand, "a section could be folded, which would hide its end")
		f.require(len(block.Fields) <= 10 && len(block.Elements) <= 10, "a %s block has too many parts", block.Type)
		for _, text := range f.texts(block) {
			f.checkText(text, maxTextLengths[block.Type])
		}
		for _, button := range f.buttons(block) {
			f.checkText(button.Text, maxTextLengths[block.Type])
		}
	}
}

func (f *fakeSlack) checkText(text slackText, maxLength int) {
	length := len(utf16.Encode([]rune(text.Text)))
	f.require(length > 0 && length <= maxLength, "a text has %d characters, where 1 to %d fit", length, maxLength)
	f.require(text.Type == "mrkdwn" || !strings.ContainsAny(text.Text, "<>"), "%q is not escaped", text.Text)
}

// texts returns a block's text objects, apart from the labels of buttons.
func (f *fakeSlack) texts(block slackBlock) []slackText {
	texts := slices.Clone(block.Fields)
	for _, text := range []*slackText{block.Text, block.Label} {
		if text != nil {
			texts = append(texts, *text)
		}
	}
	if block.Type == "context" {
		for _, element := range block.Elements {
			var text slackText
			f.decode(element, &text)
			texts = append(texts, text)
		}
	}
	return texts
}

func (f *fakeSlack) buttons(block slackBlock) []slackButton {
	if block.Type != "actions" {
		return nil
	}
	buttons := make([]slackButton, len(block.Elements))
	for i, element := range block.Elements {
		f.decode(element, &buttons[i])
	}
	return buttons
}

// render returns a message as Slack would show it. Its native form is its buttons by action id.
func (f *fakeSlack) render(blocks []slackBlock) shownCard {
	unescape := strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	buttons := map[actionKind]slackButton{}
	card := shownCard{native: buttons}
	for _, block := range blocks {
		for _, text := range f.texts(block) {
			card.text += unescape.Replace(text.Text) + "\n"
			if text.Type != "plain_text" || text.Emoji == nil || *text.Emoji {
				card.markup += text.Text + "\n"
			}
		}
		for _, button := range f.buttons(block) {
			card.buttons = append(card.buttons, actionKind(button.ActionID))
			buttons[actionKind(button.ActionID)] = button
		}
	}
	return card
}

func (f *fakeSlack) cards() []shownCard {
	f.mu.Lock()
	defer f.mu.Unlock()
	var cards []shownCard
	for _, blocks := range f.messages {
		cards = append(cards, f.render(blocks))
	}
	return cards
}

func (f *fakeSlack) openForm() map[string]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.form == nil {
		return nil
	}
	inputs := map[string]string{}
	for _, block := range f.form.Blocks {
		if block.Type == "input" {
			inputs[block.BlockID] = block.Element.InitialValue
		}
	}
	return inputs
}

func (f *fakeSlack) privateMessages(user string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.private[user])
}

func (f *fakeSlack) click(card shownCard, user string, button actionKind) channelRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	buttons, _ := card.native.(map[actionKind]slackButton)
	return f.newWebhook(user, object{"type": "block_actions", "actions": []slackButton{buttons[button]}, "response_url": f.url + "/reply/" + user})
}

func (f *fakeSlack) submit(user string, typed map[string]string) channelRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	values := object{}
	for _, block := range f.form.Blocks {
		if block.Type != "input" {
			continue
		}
		value, changed := typed[block.BlockID]
		if !changed {
			value = block.Element.InitialValue
		}
		values[block.BlockID] = object{block.Element.ActionID: object{"type": "plain_text_input", "value": value}}
	}
	view := object{"callback_id": f.form.CallbackID, "private_metadata": f.form.PrivateMetadata, "state": object{"values": values}}
	return f.newWebhook(user, object{"type": "view_submission", "view": view})
}

func (f *fakeSlack) newWebhook(user string, payload object) slackWebhook {
	trigger := fmt.Sprint("trigger.", len(f.triggers))
	f.triggers[trigger] = true
	payload["trigger_id"] = trigger
	payload["user"] = object{"id": "U" + user}
	encoded, _ := json.Marshal(payload)
	body := url.Values{"payload": {string(encoded)}}.Encode()
	return slackWebhook{fake: f, user: user, request: signForSlack(body, slackSigningSecret, time.Now())}
}

func signForSlack(body, secret string, at time.Time) commands.SlackRequest {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("v0:" + timestamp + ":" + body))
	return commands.SlackRequest{Timestamp: timestamp, Signature: fmt.Sprintf("v0=%x", mac.Sum(nil)), Body: []byte(body)}
}

// slackWebhook is an interaction as the gateway forwards it.
type slackWebhook struct {
	fake    *fakeSlack
	user    string
	request commands.SlackRequest
}

func (w slackWebhook) deliver(live *liveService) error {
	ack, err := send(live, commands.SlackInteraction, "", w.request)
	if err != nil || len(ack) == 0 {
		return err
	}
	var response struct{ Errors map[string]string }
	w.fake.decode(ack, &response)
	w.fake.mu.Lock()
	defer w.fake.mu.Unlock()
	w.fake.private[w.user] = slices.AppendSeq(w.fake.private[w.user], maps.Values(response.Errors))
	return nil
}

func (w slackWebhook) forgeries() map[string]channelRequest {
	body := string(w.request.Body)
	altered := w.request
	altered.Body = []byte(body + "&more=1")
	forgeries := map[string]channelRequest{}
	for description, request := range map[string]commands.SlackRequest{
		"with no signature":          {Body: w.request.Body},
		"with an altered body":       altered,
		"signed with another secret": signForSlack(body, "another secret", time.Now()),
		"signed with no secret":      signForSlack(body, "", time.Now()),
		"signed an hour ago":         signForSlack(body, slackSigningSecret, time.Now().Add(-time.Hour)),
		"signed an hour from now":    signForSlack(body, slackSigningSecret, time.Now().Add(time.Hour)),
	} {
		forgeries[description] = slackWebhook{fake: w.fake, user: w.user, request: request}
	}
	return forgeries
}
