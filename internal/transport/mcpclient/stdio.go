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

// maxUnheard bounds the messages that wait for one slow caller. Further ones are dropped, so that it holds up no other.
const maxUnheard = 256

// exitTimeout is how long a process is given to exit before each signal.
const exitTimeout = 2 * time.Second

// process is a server that speaks on its standard input and output.
type process struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	// writing is held while a message is written, so that no two are mixed.
	writing sync.Mutex
	// output is the end of what it has written beside messages, to either stream.
	output *tail
	// stop ends the process and all that it has started, and returns how it ended.
	stop func() error
	// broken is closed once its output has ended, for the cause.
	broken chan struct{}
	cause  error

	mu      sync.Mutex
	waiting map[jsonrpc.ID]*awaited
	// loose gets the messages that belong to no request.
	loose chan *jsonrpc.Request
}

type awaited struct {
	method   string
	messages chan *jsonrpc.Request
	answer   chan *jsonrpc.Response
}

func startProcess(config *Config) (*process, error) {
	command, err := config.Command.build(config.Secret, config.Protected)
	if err != nil {
		return nil, err
	}
	p := &process{
		command: command, output: new(tail), broken: make(chan struct{}), waiting: map[jsonrpc.ID]*awaited{}, loose: make(chan *jsonrpc.Request, maxUnheard),
	}
	command.Stderr, command.WaitDelay, command.SysProcAttr = p.output, time.Second, &syscall.SysProcAttr{Setpgid: true}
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

// terminate closes the process's input, and then signals it for as long as it stays, as MCP asks.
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

func (p *process) read(lines *LineReader) {
	for {
		text, isCut, err := lines.Next()
		if err != nil {
			ending := cmp.Or(p.stop(), err)
			p.cause = fmt.Errorf("its process has ended (%w): %s", ending, p.output)
			if sandbox.Failed(p.output.String()) {
				p.cause = fmt.Errorf("its sandbox could not be made (%s); %s", p.output, sandbox.Advice)
			}
			close(p.broken)
			return
		}
		p.take(text, isCut)
	}
}

// take routes the messages in a text. An answer that cannot be read fails its own call at once, and no other.
func (p *process) take(text []byte, isCut bool) {
	var messages []jsonrpc.Message
	fault := errTooLarge
	if !isCut {
		messages, fault = decodeMessages(text), errNotJSON
	}
	for _, message := range messages {
		p.route(message)
	}
	if len(messages) > 0 || len(text) == 0 {
		return
	}
	if failed := failedResponse(text, fault); failed != nil {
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
		if call := p.waiting[message.ID]; call != nil {
			delete(p.waiting, message.ID)
			call.answer <- message
		}
	case *jsonrpc.Request:
		if call := p.waiting[message.ID]; call != nil && call.method == message.Method {
			return // the server has printed the request that it was sent
		}
		select {
		case p.hearerOf(message) <- message:
		default:
		}
	}
}

// hearerOf finds the call that a message belongs to. Only progress says so itself. A question goes to a call only if
// there is no other, and a line of the log to none, since either could be about another caller's data.
func (p *process) hearerOf(message *jsonrpc.Request) chan *jsonrpc.Request {
	var progress struct {
		Token float64 `json:"progressToken"`
	}
	if message.Method == Progress && jsonv2.Unmarshal(message.Params, &progress) == nil {
		if id, _ := jsonrpc.MakeID(progress.Token); p.waiting[id] != nil {
			return p.waiting[id].messages
		}
	}
	var calls []*awaited
	for _, call := range p.waiting {
		listens := call.method == "subscriptions/listen"
		if listens && !message.IsCall() {
			return call.messages
		} else if !listens {
			calls = append(calls, call)
		}
	}
	if message.IsCall() && len(calls) == 1 {
		return calls[0].messages
	}
	return p.loose
}

func (p *process) exchange(ctx context.Context, request *jsonrpc.Request, _ http.Header, hear func(*jsonrpc.Request), _ func() error) (json.RawMessage, error) {
	call := &awaited{request.Method, make(chan *jsonrpc.Request, maxUnheard), make(chan *jsonrpc.Response, 1)}
	p.mu.Lock()
	p.waiting[request.ID] = call
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, request.ID)
	}()
	if err := p.send(ctx, request, nil); err != nil {
		return nil, err
	}
	for {
		select {
		case message := <-call.messages:
			hear(message)
		case answer := <-call.answer:
			for len(call.messages) > 0 {
				hear(<-call.messages)
			}
			return resultOf(answer)
		case <-p.broken:
			if len(call.answer) == 0 {
				return nil, p.cause
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// send ends a process that takes in nothing until the context ends, since half a message cannot be taken back.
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
		case <-time.After(time.Second):
			go p.close()
			return ctx.Err()
		}
	}
	if err != nil {
		p.close()
		return fmt.Errorf("%w: %w", errLinkLost, p.cause)
	}
	return nil
}

func (p *process) write(line []byte) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	_, err := p.stdin.Write(append(line, '\n'))
	return err
}

func (p *process) listen(ctx context.Context, _ http.Header, hear func(*jsonrpc.Request)) {
	for {
		select {
		case message := <-p.loose:
			hear(message)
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

// tail keeps the end of what a process has written.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(data []byte) (int, error) {
	const kept = 1 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data[max(len(data)-kept, 0):]...)
	t.text = t.text[max(len(t.text)-kept, 0):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.text), "?"))
}
