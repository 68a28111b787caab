package codingagent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// testedCodex is the release of Codex that the end-to-end tests run.
const testedCodex = "0.177.3"

// maxCodexAnswerBytes limits how much is read from Codex's app server.
const maxCodexAnswerBytes = 16 << 20

// listHooksRequests is the app server's handshake, followed by the request for its hooks.
const listHooksRequests = `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"remit","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"hooks/list","params":{}}
`

// listHooksID is the id of the last of those requests.
const listHooksID = 2

// checkCodexHook starts Codex's app server, and asks it whether it would run Remit's hook. Codex silently skips a hook
// that it does not know or trust, and its tools would then run unjudged. The command is the program with Remit's flags.
func checkCodexHook(ctx context.Context, command, environment []string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	args := slices.Concat(command[1:], []string{"-c", "features.plugins=false", "-c", "analytics.enabled=false", "app-server"})
	server := exec.CommandContext(ctx, command[0], args...)
	server.Env = environment
	requests, inputErr := server.StdinPipe()
	answers, outputErr := server.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	// The server is stopped by closing its input, because a signal would end only the wrapper that npm installs.
	server.Cancel = requests.Close
	server.WaitDelay = time.Second
	if err := server.Start(); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = answers.Close() })
	_, _ = io.WriteString(requests, listHooksRequests) // if this fails, no answer comes, and the check fails below
	trusted := listsTrustedHook(io.LimitReader(answers, maxCodexAnswerBytes))
	stop()
	_ = server.Wait()
	if !trusted {
		return fmt.Errorf("this Codex would not run Remit's hook, so its own tools would not be judged; "+
			"check that `codex` starts by itself and that no managed setting forbids hooks, or use Codex %s", testedCodex)
	}
	return nil
}

// listsTrustedHook reads the app server's messages up to its list of hooks, and reports whether Remit's hook before a
// tool call is enabled and trusted there.
func listsTrustedHook(answers io.Reader) bool {
	decoder := jsontext.NewDecoder(answers)
	for {
		var message struct {
			ID     int `json:"id"`
			Result struct {
				Data []struct {
					Hooks []struct {
						Key         string `json:"key"`
						Enabled     bool   `json:"enabled"`
						TrustStatus string `json:"trustStatus"`
					} `json:"hooks"`
				} `json:"data"`
			} `json:"result"`
		}
		if json.UnmarshalDecode(decoder, &message) != nil {
			return false
		}
		if message.ID != listHooksID {
			continue
		}
		for _, folder := range message.Result.Data {
			for _, hook := range folder.Hooks {
				if hook.Key == codexFlagsSource+preToolUseKey {
					return hook.Enabled && hook.TrustStatus == "trusted"
				}
			}
		}
		return false
	}
}
