package natsapi

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

const (
	// specVersion is the version of CloudEvents that is spoken in both directions.
	specVersion = "1.0"
	// maxEnvelopeBytes is how much larger than edge.MaxBodyBytes a message may be, for the attributes around its data.
	maxEnvelopeBytes = 4 << 10
)

// message is a decoded message from an agent. The event's type says which one of the other fields is set.
type message struct {
	event      api.CloudEvent
	intent     api.Intent
	completion api.Completion
	answer     api.Answer
}

// decode reads a structured CloudEvent. Unknown attributes are ignored, but unknown fields in its data are refused.
// After an error the message keeps what was read so far, so that the problem can name it.
func (m *message) decode(data []byte) error {
	if len(data) > edge.MaxBodyBytes+maxEnvelopeBytes {
		return edge.BodyTooLarge(edge.MaxBodyBytes)
	}
	event := &m.event
	if err := strictjson.DecodeKnown(data, event); err != nil {
		return err
	}
	if len(event.Data) > edge.MaxBodyBytes {
		return edge.BodyTooLarge(edge.MaxBodyBytes)
	}
	if event.SpecVersion != specVersion || event.ID == "" || event.Source == "" || event.Data == nil {
		return api.CodeInvalid.Problemf(`a message must be a structured CloudEvent, with specversion "1.0", id, source, type and data`)
	}
	switch event.Type {
	case api.TypeIntent:
		return strictjson.Decode(event.Data, &m.intent)
	case api.TypeCompletion:
		return strictjson.Decode(event.Data, &m.completion)
	case api.TypeAnswer:
		return strictjson.Decode(event.Data, &m.answer)
	default:
		return api.CodeInvalid.Problemf("type must be %s, %s or %s", api.TypeIntent, api.TypeCompletion, api.TypeAnswer)
	}
}

// problemEvent returns the reply to a message that has failed. It names the intent, because an agent may get the
// replies to all its messages on one subject.
func (m *message) problemEvent(problem api.Problem) api.CloudEvent {
	problem.IntentID = echoID(cmp.Or(m.intent.IntentID, m.completion.IntentID, m.answer.IntentID))
	data, _ := json.Marshal(&problem)
	return api.CloudEvent{Type: api.TypeProblem, Data: data}
}

// echoID returns an agent's id if it is a valid identifier, and so is safe to send back. Otherwise it returns "".
func echoID(id string) string {
	if ident.InvalidReason(id) != "" {
		return ""
	}
	return id
}

// replySubject returns the subject to reply on. A sender can name any reply subject, another key's included, so it is
// used only if it is a literal subject below the key's own.
func replySubject(keyID, replyTo string) string {
	own := api.DecisionsSubject(keyID)
	if strings.HasPrefix(replyTo, own+".") && server.IsValidLiteralSubject(replyTo) {
		return replyTo
	}
	return own
}
