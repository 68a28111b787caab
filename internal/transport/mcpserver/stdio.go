package mcpserver

import (
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// ServeStdio serves one client until its input ends. A line that is not a valid message gets an error response, and the
// connection stays open.
func (s *Server) ServeStdio(ctx context.Context, input io.Reader, output io.Writer) error {
	out := &lockedWriter{writer: output}
	messages, sink := io.Pipe()
	go func() { sink.CloseWithError(filterMessages(mcpclient.NewLineReader(input), sink, out)) }()
	return s.sdk.Run(ctx, &mcp.IOTransport{Reader: messages, Writer: out, MaxLineLength: -1}) // The LineReader enforces the limit.
}

// filterMessages copies the valid messages to sink, and answers the others itself, because the SDK would close the
// connection at the first one.
func filterMessages(lines *mcpclient.LineReader, sink, client io.Writer) error {
	for {
		text, truncated, err := lines.Next()
		if err != nil {
			return err
		}
		if len(text) == 0 {
			continue
		}
		message, err := readMessage(text)
		if truncated {
			err = errTooLarge
		}
		if err == nil {
			_, err = jsonrpc.DecodeMessage(message)
		}
		if err != nil {
			_, err = client.Write(errorResponse(text, codeOf(err), err.Error()))
		} else {
			_, err = sink.Write(append(message, '\n'))
		}
		if err != nil {
			return err
		}
	}
}

// lockedWriter keeps the SDK's messages and filterMessages' errors from interleaving. Each is written with one call.
type lockedWriter struct {
	mu     sync.Mutex
	writer io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writer.Write(data)
}

func (w *lockedWriter) Close() error { return nil }
