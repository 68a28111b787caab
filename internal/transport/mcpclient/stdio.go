package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

const (
	// maxQueuedMessages limits the messages that wait for one slow caller. Further ones are dropped, so that one caller
	// cannot block the others.
	maxQueuedMessages = 256
	// exitTimeout is how long a process is given to exit before each signal.
	exitTimeout = 2 * time.Second
	// writeGracePeriod is how long a write may go on after its context has ended.
	writeGracePeriod = time.Second
	// maxTailBytes limits how much of a process's other output is kept for error messages.
	maxTailBytes = 1 << 10
)

// process implements transport for a server that runs as a child process, and speaks on its standard input and output.
type process struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	// writing is held while a message is written, so that messages are never interleaved.
	writing sync.Mutex
	// output keeps the end of whatever the process has written to either stream that is not a message.
	output *tail
	// stop calls terminate once, and returns its result every time.
	stop func() error
	// broken is closed when the process's output has ended. cause then says why.
	broken chan struct{}
	cause  error

	mu      sync.Mutex
	pending map[jsonrpc.ID]*pendingRequest
	// unsolicited receives the messages that belong to no request.
	unsolicited chan *jsonrpc.Request
}

// pendingRequest is a request that is waiting for its response.
type pendingRequest struct {
	method   string
	messages chan *jsonrpc.Request
	response chan *jsonrpc.Response
}

func startProcess(config *Config) (*process, error) {
	command, err := config.Command.build(config)
	if err != nil {
		return nil, err
	}
	p := &process{
		command:     command,
		output:      new(tail),
		broken:      make(chan struct{}),
		pending:     map[jsonrpc.ID]*pendingRequest{},
		unsolicited: make(chan *jsonrpc.Request, maxQueuedMessages),
	}
	command.Stderr = p.output
	command.WaitDelay = time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // With its own process group, its children can be signalled too.
	p.stop = sync.OnceValue(p.terminate)
	p.stdin, err = command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	go p.read(NewLineReader(stdout))
	return p, nil
}

// terminate shuts the process down as MCP specifies: it closes its input, and then sends SIGTERM and SIGKILL if it
// stays. Finally it kills whatever is left of the process group. It returns how the process exited.
func (p *process) terminate() error {
	group := -p.command.Process.Pid
	_ = p.stdin.Close()
	term := time.AfterFunc(exitTimeout, func() { _ = syscall.Kill(group, syscall.SIGTERM) })
	defer term.Stop()
	kill := time.AfterFunc(2*exitTimeout, func() { _ = p.command.Process.Kill() })
	defer kill.Stop()
	err := p.command.Wait()
	_ = syscall.Kill(group, syscall.SIGKILL)
	return err
}

// read handles the process's output until that ends, and then marks the process as broken.
func (p *process) read(lines *LineReader) {
	for {
		text, truncated, err := lines.Next()
		if err != nil {
			exit := cmp.Or(p.stop(), err)
			p.cause = fmt.Errorf("its process has ended (%w): %s", exit, p.output)
			if sandbox.Failed(p.output.String()) {
				p.cause = fmt.Errorf("its sandbox could not be made (%s); %s", p.output, sandbox.Advice)
			}
			close(p.broken)
			return
		}
		p.handleOutput(text, truncated)
	}
}

// handleOutput routes the messages in one text. A response that cannot be decoded fails its own call at once, and no
// other.
func (p *process) handleOutput(text []byte, truncated bool) {
	var messages []jsonrpc.Message
	cause := errTooLarge
	if !truncated {
		messages = decodeMessages(text)
		cause = errNotJSON
	}
	for _, message := range messages {
		p.route(message)
	}
	if len(messages) > 0 || len(text) == 0 {
		return
	}
	if failed := failedResponse(text, cause); failed != nil {
		p.route(failed)
	} else {
		_, _ = p.output.Write(append(text, '\n'))
	}
}

func (p *process) route(message jsonrpc.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch message := message.(type) {
	case *jsonrpc.Response:
		if call := p.pending[message.ID]; call != nil {
			delete(p.pending, message.ID)
			call.response <- message
		}
	case *jsonrpc.Request:
		if call := p.pending[message.ID]; call != nil && call.method == message.Method {
			return // The server has only echoed the request that it was sent.
		}
		select {
		case p.queueFor(message) <- message:
		default:
		}
	}
}

// queueFor returns the queue of the call that a message belongs to. Only a progress notification names its call. A
// question goes to a call only if that is the only one pending, and a log message goes to no caller, because either
// could reveal another caller's data. p.mu must be held.
func (p *process) queueFor(message *jsonrpc.Request) chan *jsonrpc.Request {
	var progress struct {
		Token float64 `json:"progressToken"`
	}
	if message.Method == Progress && jsonv2.Unmarshal(message.Params, &progress) == nil {
		if id, _ := jsonrpc.MakeID(progress.Token); p.pending[id] != nil {
			return p.pending[id].messages
		}
	}
	var calls []*pendingRequest
	for _, call := range p.pending {
		if call.method != "subscriptions/listen" {
			calls = append(calls, call)
		} else if !message.IsCall() {
			return call.messages
		}
	}
	if message.IsCall() && len(calls) == 1 {
		return calls[0].messages
	}
	return p.unsolicited
}

func (p *process) roundTrip(
	ctx context.Context, request *jsonrpc.Request, _ http.Header, onMessage messageHandler, _ func() error,
) (json.RawMessage, error) {
	call := &pendingRequest{request.Method, make(chan *jsonrpc.Request, maxQueuedMessages), make(chan *jsonrpc.Response, 1)}
	p.mu.Lock()
	p.pending[request.ID] = call
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.pending, request.ID)
	}()
	if err := p.send(ctx, request, nil); err != nil {
		return nil, err
	}
	for {
		select {
		case message := <-call.messages:
			onMessage(message)
		case response := <-call.response:
			for len(call.messages) > 0 {
				onMessage(<-call.messages)
			}
			return resultOf(response)
		case <-p.broken:
			if len(call.response) == 0 {
				return nil, p.cause
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// send writes one message. If the write is still blocked after the context has ended, the process is stopped, because
// half a message cannot be taken back.
func (p *process) send(ctx context.Context, message jsonrpc.Message, _ http.Header) error {
	if err := ctx.Err(); err != nil {
		return errors.Join(ErrNotRun, err)
	}
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return errors.Join(ErrNotRun, err)
	}
	written := make(chan error, 1)
	go func() { written <- p.write(line) }()
	select {
	case err = <-written:
	case <-ctx.Done():
		select {
		case err = <-written:
		case <-time.After(writeGracePeriod):
			go p.close()
			return ctx.Err()
		}
	}
	if err != nil {
		p.close()
		return fmt.Errorf("%w: %w", errConnectionLost, p.cause)
	}
	return nil
}

func (p *process) write(line []byte) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	_, err := p.stdin.Write(append(line, '\n'))
	return err
}

func (p *process) listen(ctx context.Context, _ http.Header, onMessage messageHandler) {
	for {
		select {
		case message := <-p.unsolicited:
			onMessage(message)
		case <-p.broken:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (p *process) isBroken() bool {
	select {
	case <-p.broken:
		return true
	default:
		return false
	}
}

func (p *process) close() {
	_ = p.stop()
	<-p.broken
}

// tail is a writer that keeps the last maxTailBytes. It is safe for concurrent use.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(data []byte) (int, error) {

	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data[max(len(data)-maxTailBytes, 0):]...)
	t.text = t.text[max(len(t.text)-maxTailBytes, 0):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.text), "?"))
}
