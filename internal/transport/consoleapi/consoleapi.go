// Package consoleapi has the requests that only the console may make of a gateway: telling it who has signed in, and
// keeping sessions there, since the console has no state of its own. They are not part of the public API.
//
// The whole body of a request is sealed with the console key, for that one operation and for a minute. So nobody else
// can make one, or change one that they have seen. No answer holds a secret in the clear.
package consoleapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxRequestBytes limits a sealed request. The largest holds a person's claims.
	//remit:limit Reports and the console | bytes | A person's claims at single sign-on, once sealed
	MaxRequestBytes = 256 << 10
	requestLifetime = time.Minute
)

// Operation is one kind of request, with the types of its input and its reply.
type Operation[Input, Reply any] struct{ name string }

// The operations. LoadSession and EndSession take a session's id, and SaveSession returns the new revision.
var (
	Admit       = Operation[commands.ConsoleVisitor, commands.ConsoleAccess]{"admit"}
	LoadSession = Operation[string, Session]{"load-session"}
	SaveSession = Operation[Session, uint64]{"save-session"}
	EndSession  = Operation[string, commands.None]{"end-session"}
)

// Path returns the path to which the operation is posted.
func (o Operation[Input, Reply]) Path() string { return "/internal/console/" + o.name }

// Sealer returns the sealer of the operation's requests.
func (o Operation[Input, Reply]) Sealer(key [32]byte) seal.Sealer[Input] {
	return seal.New[Input](key, "console request "+o.name)
}

// Gateway is the gateway that a console talks to.
type Gateway struct {
	URL  string
	HTTP *http.Client
	// Key is the console key.
	Key [32]byte
}

// Call makes a request. If the gateway refuses it, the error is an *api.Problem.
func (o Operation[Input, Reply]) Call(ctx context.Context, gateway Gateway, input Input) (reply Reply, err error) {
	body := strings.NewReader(o.Sealer(gateway.Key).Seal(input, time.Now().Add(requestLifetime)))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(gateway.URL, "/")+o.Path(), body)
	if err != nil {
		return reply, err
	}
	response, err := gateway.HTTP.Do(request)
	if err != nil {
		return reply, fmt.Errorf("cannot reach the gateway: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		err = json.UnmarshalRead(response.Body, &reply)
		return reply, err
	}
	problem := new(api.Problem)
	if json.UnmarshalRead(response.Body, problem) != nil || problem.Code == "" {
		return reply, fmt.Errorf("the gateway answered %s, and not as Remit does", response.Status)
	}
	return reply, problem
}
