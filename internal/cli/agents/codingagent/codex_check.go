package codingagent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// testedCodex is the release that the tests drive.
const testedCodex = "0.177.3"

// maxCodexAnswerBytes bounds what is read from Codex's app server.
const maxCodexAnswerBytes = 16 << 20

const listHooksRequests = `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"remit","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"hooks/list","params":{}}
`

// checkCodexHook asks Codex whether it would run Remit's hook, because Codex skips a hook that it does not know or trust.
// The command is the program with Remit's flags.
func checkCodexHook(ctx context.Context, command, environment []string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := exec.CommandContext(ctx, command[0], append(command[1:], "-c", "features.plugins=false", "-c", "analytics.enabled=false", "app-server")...)
	requests, inputErr := server.StdinPipe()
	answers, outputErr := server.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	// The server ends with its input. A signal would end only npm's wrapper of it.
	server.Env, server.Cancel, server.WaitDelay = environment, requests.Close, time.Second
	if err := server.Start(); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = answers.Close() })
	_, _ = io.WriteString(requests, listHooksRequests) // a server that has ended gives no answer
	trusted := listsTrustedHook(io.LimitReader(answers, maxCodexAnswerBytes))
	stop()
	_ = server.Wait()
	if !trusted {
		return fmt.Errorf("this Codex would not run Remit's hook, so its own tools would not be judged; "+
			"check that `codex` starts by itself and that no managed setting forbids hooks, or use Codex %s", testedCodex)
	}
	return nil
}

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
		if message.ID != 2 {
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
