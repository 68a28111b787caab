// Package natsapi takes intents, completions and answers from agents over NATS, as CloudEvents. It sends each to its
// service through package edge, just as the HTTP API does, and publishes the reply on the key's own subject.
//
// Agents connect to a NATS server of their own inside the gateway. A message passes through these files:
//
//   - server.go accepts the connection, authenticates it, and confines it to its key's subjects.
//   - conn.go reads the message from the connection within the memory budget, with the parser in protocol.go.
//   - api.go sends the command and publishes the reply, with the decoder in message.go.
package natsapi
