package bus_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/eventlog/election"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

func TestCommands(t *testing.T) {
	conn := testbed.StartNATS(t).Conn
	b := &bus.Bus{Conn: conn, Members: testbed.Must(election.Join(conn, election.Process{SingleProcess: true}))}
	shout := bus.Command[string, string]{Service: "crier", Name: "crier.shout", Timeout: time.Minute}
	codeOf := func(request string) (api.Code, string) {
		_, err := shout.Call(t.Context(), b, request)
		problem, _ := errors.AsType[*api.Problem](err)
		return problem.Code, problem.Detail
	}
	if code, _ := codeOf("nobody listens"); code != api.CodeUnavailable {
		t.Errorf("with no service: %s", code)
	}
	if err := b.Serve(new(bus.Receiver), shout.Handle(func(_ context.Context, text string) (string, error) {
		switch text {
		case "refuse":
			return "", api.CodeConflict.Problemf("no")
		case "fail":
			return "", errors.New("an inner detail")
		default:
			return strings.ToUpper(text), nil
		}
	})); err != nil {
		t.Fatal(err)
	}
	candidate := b.Members.Candidate("crier", false, func() election.Health { return election.Health{Ready: true} })
	go candidate.Run(t.Context())
	<-candidate.Terms()
	candidate.Serve()
	testbed.Eventually(t, "it is heard", func() bool { return b.Members.Leadership("crier").Active.ID != "" })

	for _, size := range []int{0, 512<<10 - 2, 512<<10 - 1, 1<<20 - 2, 5 << 20} {
		text := strings.Repeat("abcdefg", size/7+1)[:size]
		if reply, err := shout.Decode(shout.Call(t.Context(), b, text)); err != nil || reply != strings.ToUpper(text) {
			t.Errorf("%d bytes came back as %d (%v)", size, len(reply), err)
		}
	}
	if code, detail := codeOf("refuse"); code != api.CodeConflict || detail != "no" {
		t.Errorf("a refusal arrives as %s: %s", code, detail)
	}
	if code, detail := codeOf("fail"); code != api.CodeUnavailable || strings.Contains(detail, "inner") {
		t.Errorf("a failure arrives as %s: %s", code, detail)
	}
}
