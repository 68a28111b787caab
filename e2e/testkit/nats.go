package testkit

import (
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

// NATSAgent is an agent that sends its intents over NATS.
type NATSAgent struct {
	*nats.Conn
	keyID string
	// Errors receives the connection's asynchronous errors, such as permission violations.
	Errors chan error
}

// DialNATS connects to the agents' NATS port with a key's secret. The connection does not reconnect.
func (s *Server) DialNATS(secret string, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(s.NATSURL, append([]nats.Option{
		nats.Token(secret), nats.NoReconnect(), nats.Timeout(Timeout), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, options...)...)
}

// ConnectNATS connects an agent over NATS until the test ends.
func (s *Server) ConnectNATS(key *api.NewKey) *NATSAgent {
	agent := &NATSAgent{keyID: key.KeyID, Errors: make(chan error, 100)}
	agent.Conn = testbed.Must(s.DialNATS(key.Secret, nats.CustomInboxPrefix("remit.decisions."+key.KeyID),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { agent.Errors <- err })))
	s.T.Cleanup(agent.Close)
	return agent
}

// CloudEvent wraps JSON data in the envelope that agents send over NATS.
func CloudEvent(eventType, data string) []byte {
	return []byte(`{"specversion":"1.0","id":"e-1","source":"test","datacontenttype":"application/json","type":"` +
		eventType + `","data":` + data + `}`)
}

// Send publishes an event and returns Remit's reply.
func (a *NATSAgent) Send(eventType, data string) api.CloudEvent {
	return Decode[api.CloudEvent](string(testbed.Must(a.Request("remit.intents."+a.keyID, CloudEvent(eventType, data), Timeout)).Data))
}

// Ask sends an intent and returns its decision.
func (a *NATSAgent) Ask(intent api.Intent) *api.Decision {
	return Decode[*api.Decision](string(a.Send("remit.intent.v1", string(testbed.Must(json.Marshal(intent)))).Data))
}
