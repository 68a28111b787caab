package mcpserver

import (
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// ServeStdio serves one client until its input ends. A line that cannot be taken is answered with an error, and ends nothing.
func (f *Front) ServeStdio(ctx context.Context, input io.Reader, output io.Writer) error {
	out := &lockedWriter{writer: output}
	messages, sink := io.Pipe()
	go func() { sink.CloseWithError(screen(mcpclient.NewLineReader(input), sink, out)) }()
	return f.server.Run(ctx, &mcp.IOTransport{Reader: messages, Writer: out, MaxLineLength: -1}) // the line reader has the limit
}

// screen passes on the messages that the SDK can read, since it ends the connection at any other.
func screen(lines *mcpclient.LineReader, sink, client io.Writer) error {
	for {
		text, isCut, err := lines.Next()
		if err != nil {
			return err
		}
		if len(text) == 0 {
			continue
		}
		message, err := readMessage(text)
		if isCut {
			err = errTooLarge
		}
		if err == nil {
			_, err = jsonrpc.DecodeMessage(message)
		}
		if err != nil {
			_, err = client.Write(refusalOf(text, codeOf(err), err.Error()))
		} else {
			_, err = sink.Write(append(message, '\n'))
		}
		if err != nil {
			return err
		}
	}
}

// lockedWriter keeps the SDK's messages and the refusals apart. Each is one Write.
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
