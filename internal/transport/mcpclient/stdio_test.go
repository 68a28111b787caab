package mcpclient

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/testbed"
)

const serverArgument = "be-server"

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, serverArgument) {
		serveNoisily()
		return
	}
	m.Run()
}

// testRequest is what the test servers read. A call's params give the text to write back, in which ID stands for the
// request's id, PID for the server's process id, and PAD for Pad bytes of filler.
type testRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Write []byte
		Pad   int
	}
}

// answer returns the text to write back. Its handshake writes empty objects as PHP does, and its version as a number.
func (r *testRequest) answer() string {
	text := `{"jsonrpc":"2.0","id":ID,"error":{"code":-32601,"message":"unknown"}}` + "\n"
	switch {
	case r.ID == nil:
		return ""
	case r.Method == "initialize":
		text = `{"jsonrpc":"2.0","id":ID,"result":{"protocolVersion":"2025-06-18","capabilities":[],"serverInfo":{"version":1.0},"_meta":[]}}` + "\n"
	case r.Params.Write != nil:
		text = string(r.Params.Write)
	}
	return strings.NewReplacer("ID", string(r.ID), "PID", fmt.Sprint(os.Getpid()), "PAD", strings.Repeat("x", r.Params.Pad)).Replace(text)
}

func serveNoisily() {
	fmt.Print("\uFEFFExample server 1.0\r\n\r\n")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request testRequest
		_ = json.Unmarshal(lines.Bytes(), &request)
		fmt.Printf("%s\n%s", lines.Bytes(), request.answer()) // it also prints all that it is sent
	}
}

// callWriting makes a call that tells the test server what to write back.
func callWriting(t *testing.T, server *Server, write string, pad int) (string, error) {
	result, err := server.Do(t.Context(), &Call{Method: "tools/call", Params: map[string]any{"write": []byte(write), "pad": pad}})
	return string(result), err
}

func startNoisyServer(t *testing.T) *Server {
	testbed.NeedBubblewrap(t)
	program, _ := os.Executable()
	server := New(Config{Command: &Command{Command: []string{program, serverArgument}}, OnChange: func() {}})
	t.Cleanup(server.Close)
	return server
}

const okMessage = `{"jsonrpc":"2.0","id":ID,"result":{"ok":"}"}}`

func TestAStdioServerIsUnderstoodAmongItsOtherOutput(t *testing.T) {
	server := startNoisyServer(t)
	for _, write := range []string{
		okMessage + "\r\n",
		"\uFEFF" + okMessage + "\n",
		"\n\n  " + okMessage + "  \n",
		"[INFO] \x1b[32mready\x1b[0m \xff\n42\nnull\n\"open\n" + okMessage + "\n",
		`{"level":"error","id":ID,"error":"a log line"}` + "\n" + okMessage + "\n",
		`got {"jsonrpc":"2.0","id":ID,"result":{"quoted":true}}` + "\n" + okMessage + "\n",
		"{ port: 80,\n" + okMessage + "\n",
		"{\n  \"jsonrpc\": \"2.0\",\n  \"id\": ID,\n  \"result\": {\"ok\":\"}\"}\n}\n",
		"[" + okMessage + "]\n",
		`{"jsonrpc":"2.0","id":ID,"error":null,"result":{"ok":"}"},"more":"\ud83d"}` + "\n",
		"PAD\n" + okMessage + "\n",
	} {
		pad := strings.Count(write, "PAD") * (MaxMessageBytes + 1)
		if result, err := callWriting(t, server, write, pad); err != nil || result != `{"ok":"}"}` {
			t.Errorf("after %q: %s, %v", write, result, err)
		}
	}
	const long = 5 << 20
	if result, err := callWriting(t, server, `{"jsonrpc":"2.0","id":ID,"result":{"a":"PAD"}}`+"\n", long); err != nil ||
		len(result) != long+len(`{"a":""}`) {
		t.Errorf("a long line: %d bytes, %v", len(result), err)
	}
}

func TestAnUnreadableResponseFailsItsCallAndKeepsTheProcess(t *testing.T) {
	server := startNoisyServer(t)
	const identify = `{"jsonrpc":"2.0","id":ID,"result":{"pid":PID}}` + "\n"
	before, _ := callWriting(t, server, identify, 0)
	for write, want := range map[string]error{
		`{"jsonrpc":"2.0","id":ID,"result":{"a":"PAD"}}`:    errTooLarge,
		`{"result":{"a":"PAD"},"jsonrpc":"2.0","id":ID}`:    errTooLarge,
		`{"jsonrpc": "2.0", "id": ID, "result": {"a":NaN}}`: errNotJSON,
	} {
		if _, err := callWriting(t, server, write+"\n", MaxMessageBytes); !errors.Is(err, want) {
			t.Errorf("%s: %v", write, err)
		}
	}
	if after, err := callWriting(t, server, identify, 0); err != nil || after != before {
		t.Errorf("the process was %s, and is %s (%v)", before, after, err)
	}
}

func TestWhatAProcessPrintedBeforeItEndedIsReported(t *testing.T) {
	testbed.NeedBubblewrap(t)
	server := New(Config{Command: &Command{Command: []string{"sh", "-c", "read line; echo TOKEN is not set; exit 3"}}, OnlyLegacy: true})
	defer server.Close()
	if _, err := callWriting(t, server, "", 0); err == nil || !strings.Contains(err.Error(), "exit status 3): TOKEN is not set") {
		t.Errorf("got %v", err)
	}
}

func TestAProcessThatWillNotExitIsKilled(t *testing.T) {
	p, err := startProcess(&Config{Command: &Command{
		Command: []string{"sh", "-c", "trap '' TERM; while :; do sleep 1; done"}, Env: []string{"PATH"}, Sandbox: &Sandbox{None: true},
	}})
	if err != nil {
		t.Fatal(err)
	}
	p.close()
	if !strings.Contains(p.cause.Error(), "killed") {
		t.Errorf("got %v", p.cause)
	}
}
