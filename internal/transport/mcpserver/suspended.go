package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// MaxSuspendedCalls limits the calls that are waiting for their client to come back with answers.
//
//remit:limit MCP and hooks | count | Calls that wait for an MCP client's answers
const MaxSuspendedCalls = 10_000

var errNoSuchState = InvalidParams("this requestState is unknown, has been used, has expired, or belongs to another call")

// modernCall is a call from a modern client. Such a client cannot be sent requests: it gets a server's questions as an
// interim result, and repeats its request with the answers. The handler keeps running in between, so that the call is
// judged, approved and charged only once.
type modernCall struct {
	// request is the first request of the call.
	request *Request
	cancel  context.CancelFunc
	// questions carries each round of questions from the handler to the request that the client is waiting on.
	questions chan questionRound
	// round is the one that the client was last given.
	round questionRound

	// done is closed once result and err are set.
	done   chan struct{}
	result json.RawMessage
	err    error
}

// questionRound is one set of questions, and the channel on which the handler waits for their answers.
type questionRound struct {
	questions map[string]mcpclient.Question
	answers   chan map[string]json.RawMessage
}

// startModernCall runs the handler in its own goroutine, with a context that outlives the first request.
func startModernCall(ctx context.Context, request *Request, sent sdkRequest, handle Handler) *modernCall {
	callCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	call := &modernCall{request: request, cancel: cancel, questions: make(chan questionRound), done: make(chan struct{})}
	request.Caller.modernCall = call
	request.Caller.attach(ctx, sent)
	go func() {
		defer cancel()
		defer close(call.done)
		call.result, call.err = handle(callCtx, request)
	}()
	return call
}

// ask blocks the handler until the client has come back with the answers.
func (c *modernCall) ask(ctx context.Context, questions map[string]mcpclient.Question) (map[string]json.RawMessage, error) {
	round := questionRound{questions, make(chan map[string]json.RawMessage, 1)}
	select {
	case c.questions <- round:
	case <-ctx.Done():
	}
	select {
	case answers := <-round.answers:
		return answers, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// resume gives the handler the answers in a repeated request.
func (c *modernCall) resume(ctx context.Context, request *Request, sent sdkRequest) {
	answers := map[string]json.RawMessage{}
	for name, answer := range request.Answers {
		answers[name], _ = jsonv2.Marshal(answer, sdkJSON) // It was decoded from JSON, so it can be encoded.
	}
	c.request.Caller.attach(ctx, sent)
	c.round.answers <- answers
}

// suspendedCalls holds the calls that are waiting for answers, by their requestState: a random, single-use token.
type suspendedCalls struct {
	mu      sync.Mutex
	byState map[string]*modernCall
}

// run starts or resumes a call, and returns either its result or its next questions.
func (s *suspendedCalls) run(ctx context.Context, request *Request, sent sdkRequest, handle Handler) (json.RawMessage, error) {
	var call *modernCall
	if request.state == "" {
		call = startModernCall(ctx, request, sent, handle)
	} else {
		call = s.take(request)
		if call == nil {
			return nil, errNoSuchState
		}
		call.resume(ctx, request, sent)
	}
	select {
	case <-call.done:
		return call.result, call.err
	case call.round = <-call.questions:
		return s.suspend(call)
	case <-ctx.Done():
		call.cancel()
		return nil, ctx.Err()
	}
}

// suspend keeps a call until it is resumed or its handler ends, and returns the interim result for the client.
func (s *suspendedCalls) suspend(call *modernCall) (json.RawMessage, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byState) >= MaxSuspendedCalls {
		call.cancel()
		return nil, errors.New("the server has questions, and too many calls are waiting for answers already")
	}
	state := rand.Text()
	s.byState[state] = call
	go func() {
		<-call.done
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byState, state)
	}()
	return jsonv2.Marshal(map[string]any{"resultType": "input_required", "inputRequests": call.round.questions, "requestState": state})
}

// take removes and returns the call that a request continues, or returns nil if there is none.
func (s *suspendedCalls) take(request *Request) *modernCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := s.byState[request.state]
	if call == nil || !request.continues(call.request) {
		return nil
	}
	delete(s.byState, request.state)
	return call
}

// continues reports whether a request repeats the first one of a call: the same method, name and arguments, from the same key.
func (r *Request) continues(first *Request) bool {
	repeated, err := arguments.Parse(r.Arguments)
	original, _ := arguments.Parse(first.Arguments) // They were parsed when the call was judged.
	sameCall := err == nil && repeated.SHA256 == original.SHA256 && r.Method == first.Method && r.Name == first.Name
	return sameCall && (r.HTTP == nil || r.HTTP.KeyID == first.HTTP.KeyID)
}
