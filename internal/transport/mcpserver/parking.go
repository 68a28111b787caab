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

// MaxParked bounds the calls that wait for their client to come back with answers.
const MaxParked = 10_000

var errNoSuchState = InvalidParams("this requestState is unknown, has been used, has expired, or belongs to another call")

// flight is a call by a modern client, who cannot be asked anything: it is given the questions as a result, and
// comes back with the answers. The call stays where it is meanwhile, so that it is judged, approved and charged once.
type flight struct {
	request   *Request
	cancel    context.CancelFunc
	questions chan interruption
	// ended is closed once answer and err are set.
	ended  chan struct{}
	answer json.RawMessage
	err    error

	// asked is what the client was last given.
	asked interruption
}

type interruption struct {
	questions map[string]mcpclient.Question
	answers   chan map[string]json.RawMessage
}

func (f *flight) ask(ctx context.Context, questions map[string]mcpclient.Question) (map[string]json.RawMessage, error) {
	asked := interruption{questions, make(chan map[string]json.RawMessage, 1)}
	select {
	case f.questions <- asked:
	case <-ctx.Done():
	}
	select {
	case answers := <-asked.answers:
		return answers, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// parking holds flights by their requestState, which is random and good once.
type parking struct {
	mu      *sync.Mutex
	flights map[string]*flight
}

func newParking() parking { return parking{new(sync.Mutex), map[string]*flight{}} }

func (p parking) run(ctx context.Context, request *Request, sent sdkRequest, handle Handler) (json.RawMessage, error) {
	var f *flight
	if request.state == "" {
		f = start(ctx, request, sent, handle)
	} else if f = p.take(request); f == nil {
		return nil, errNoSuchState
	} else {
		answers := map[string]json.RawMessage{}
		for name, answer := range request.Answers {
			answers[name], _ = json.Marshal(answer) // it was decoded from JSON
		}
		f.request.Caller.attach(ctx, sent)
		f.asked.answers <- answers
	}
	select {
	case <-f.ended:
		return f.answer, f.err
	case f.asked = <-f.questions:
		return p.park(f)
	case <-ctx.Done():
		f.cancel()
		return nil, ctx.Err()
	}
}

func start(ctx context.Context, request *Request, sent sdkRequest, handle Handler) *flight {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &flight{request: request, cancel: cancel, questions: make(chan interruption), ended: make(chan struct{})}
	request.Caller.flight = f
	request.Caller.attach(ctx, sent)
	go func() {
		defer cancel()
		defer close(f.ended)
		f.answer, f.err = handle(lasting, request)
	}()
	return f
}

func (p parking) park(f *flight) (json.RawMessage, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.flights) >= MaxParked {
		f.cancel()
		return nil, errors.New("the server has questions, and too many calls are waiting for answers already")
	}
	state := rand.Text()
	p.flights[state] = f
	go func() {
		<-f.ended
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.flights, state)
	}()
	return jsonv2.Marshal(map[string]any{"resultType": "input_required", "inputRequests": f.asked.questions, "requestState": state})
}

func (p parking) take(request *Request) *flight {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.flights[request.state]
	if f == nil || !request.continues(f.request) {
		return nil
	}
	delete(p.flights, request.state)
	return f
}

func (r *Request) continues(first *Request) bool {
	mine, err := arguments.Parse(r.Arguments)
	theirs, _ := arguments.Parse(first.Arguments) // they have been judged
	return err == nil && mine.SHA256 == theirs.SHA256 && r.Method == first.Method && r.Name == first.Name &&
		(r.Visit == nil || r.Visit.KeyID == first.Visit.KeyID)
}
