package fakes

import (
	"net/http"
	"slices"
	"strings"
)

// What the fake Slack's workspace has besides SlackChannel, which is private and has the bot in it.
const (
	// SlackOtherChannel is public, and the bot is not in it.
	SlackOtherChannel = "C0000000002"
	// SlackMember is an active person, and SlackFormerMember one who has been deactivated.
	SlackMember       = "U0000000001"
	SlackFormerMember = "U0000000002"
)

// SetScopes replaces the bot token's scopes, which at first are those of the app's manifest.
func (s *Slack) SetScopes(scopes ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scopes = scopes
}

// lookUp answers auth.test, conversations.info and users.info. As in Slack, each answer has the token's scopes in a header.
func (s *Slack) lookUp(w http.ResponseWriter, r *http.Request, answer object) (failure string) {
	w.Header().Set("X-OAuth-Scopes", strings.Join(s.scopes, ","))
	switch r.PathValue("method") {
	case "conversations.info":
		id := r.PostFormValue("channel")
		needed, exists := map[string]string{SlackChannel: "groups:read", SlackOtherChannel: "channels:read"}[id]
		if !exists {
			return "channel_not_found"
		}
		if !slices.Contains(s.scopes, needed) {
			return "missing_scope"
		}
		answer["channel"] = object{"id": id, "is_private": id == SlackChannel, "is_member": id == SlackChannel, "is_archived": false}
	case "users.info":
		id := r.PostFormValue("user")
		if !slices.Contains(s.scopes, "users:read") {
			return "missing_scope"
		}
		if id != SlackMember && id != SlackFormerMember {
			return "user_not_found"
		}
		answer["user"] = object{"id": id, "deleted": id == SlackFormerMember, "is_bot": false}
	}
	return ""
}
