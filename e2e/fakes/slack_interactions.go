package fakes

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

// Interaction is the payload of something that a person did.
type Interaction []byte

func (s *Slack) interaction(kind, user string, fields object) Interaction {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	trigger := fmt.Sprint("trigger.", s.serial)
	s.triggers[trigger] = true
	fields["type"] = kind
	fields["trigger_id"] = trigger
	fields["api_app_id"] = "A1"
	fields["team"] = nil
	fields["user"] = object{"id": user, "username": "someone", "team_id": "T1"}
	payload, _ := json.Marshal(fields)
	return payload
}

// Click returns the interaction of a user who presses a button on this version of a message.
func (s *Slack) Click(card Message, actionID, user string) Interaction {
	for _, button := range card.buttons() {
		if button["action_id"] == actionID {
			return s.interaction("block_actions", user, object{
				"actions": []object{button}, "response_url": s.URL + "/reply/" + user, "channel": object{"id": SlackChannel},
				"container": object{"type": "message", "message_ts": card.TS, "channel_id": SlackChannel},
				"message":   object{"ts": card.TS, "text": card.Text, "blocks": card.Blocks},
			})
		}
	}
	panic("the card has no button " + actionID)
}

// Submit returns the interaction of a user who submits a form, after typing into the fields with the given block ids.
// For a group of checkboxes, the text is the values to tick, separated by commas.
func (s *Slack) Submit(form Form, user string, typed map[string]string) Interaction {
	values := object{}
	for _, block := range form.Blocks {
		input, isInput := block["element"].(object)
		if input["type"] == "checkboxes" {
			ticked := strings.Split(typed[str(block["block_id"])], ",")
			selected := slices.DeleteFunc(objects(input["options"]), func(option object) bool { return !slices.Contains(ticked, str(option["value"])) })
			values[str(block["block_id"])] = object{str(input["action_id"]): object{"type": "checkboxes", "selected_options": selected}}
		} else if isInput {
			value := input["initial_value"]
			if text, changed := typed[str(block["block_id"])]; changed {
				value = text
			}
			if value == "" {
				value = nil
			}
			values[str(block["block_id"])] = object{str(input["action_id"]): object{"type": "plain_text_input", "value": value}}
		}
	}
	return s.interaction("view_submission", user, object{"view": object{
		"id": "V1", "callback_id": form.CallbackID, "private_metadata": form.PrivateMetadata, "state": object{"values": values},
	}})
}

// Post sends the interaction to Remit's webhook, signed with the secret as of the given time.
func (i Interaction) Post(remitURL, secret string, at time.Time) (status int, ack string, err error) {
	body := url.Values{"payload": {string(i)}}.Encode()
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("v0:" + timestamp + ":" + body))
	request, err := http.NewRequest(http.MethodPost, remitURL+"/slack/interactions", strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header = http.Header{
		"Content-Type": {"application/x-www-form-urlencoded"}, "X-Slack-Request-Timestamp": {timestamp},
		"X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, string(answer), err
}

type socket struct{ *websocket.Conn }

func (s *Slack) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil || conn.WriteJSON(object{"type": "hello", "num_connections": 1}) != nil {
		return
	}
	go func() {
		for conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(time.Minute)) == nil {
			time.Sleep(5 * time.Second)
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connected = &socket{conn}
}

// Connected reports whether an app has a socket open.
func (s *Slack) Connected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connected != nil
}

// Disconnect asks the app to open another socket, as Slack does every few hours.
func (s *Slack) Disconnect() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn := s.connected
	s.connected = nil
	return conn.WriteJSON(object{"type": "disconnect", "reason": "refresh_requested"})
}

// OverSocket sends an interaction in Socket Mode, and returns the payload of its acknowledgement. It is not safe for
// concurrent use.
func (s *Slack) OverSocket(i Interaction) (ack string, err error) {
	s.mu.Lock()
	conn := s.connected
	id := fmt.Sprint("envelope-", s.serial)
	s.mu.Unlock()
	var answer struct {
		EnvelopeID string `json:"envelope_id"`
		Payload    json.RawMessage
	}
	err = errors.Join(
		conn.WriteJSON(object{"type": "interactive", "envelope_id": id, "payload": json.RawMessage(i), "accepts_response_payload": true}),
		conn.SetReadDeadline(time.Now().Add(time.Minute)), conn.ReadJSON(&answer))
	if err == nil && answer.EnvelopeID != id {
		err = errors.New("another envelope was acknowledged")
	}
	return string(answer.Payload), err
}
