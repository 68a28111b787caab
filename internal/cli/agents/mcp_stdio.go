package agents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// headerFlags are the flags of `remit mcp stdio`. Each is sent as the header of the same name, with the prefix "Remit-".
var headerFlags = []struct{ name, help string }{
	{"run-id", "run that the calls belong to; by default each start of this command is a new run"},
	{"user", "user that the agent acts for"},
	{"customer", "customer that the calls are made for"},
	{"agent", "the agent, as id@version"},
	{"prompt-version", "version of the agent's prompt"},
	{"wait", "how long a pending call waits for its decision, such as 45s"},
}

func mcpStdioCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "stdio",
		Short: "Serve MCP on standard input and output, and forward it to Remit",
		Long: `Serve MCP on standard input and output, and forward every request to the Remit at REMIT_URL.
It uses REMIT_KEY, a token or your login, and never the root key in the data folder.
This is for MCP clients that can start a command but cannot connect over HTTP.`,
		Args: cobra.NoArgs,
	}
	headerValues := map[string]*string{}
	for _, flag := range headerFlags {
		headerValues["Remit-"+flag.name] = command.Flags().String(flag.name, "", flag.help)
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		user, err := cmdutil.ConnectWithoutRootKey()
		if err != nil {
			return fmt.Errorf("%w; variables belong in the env of this server in the client's settings", err)
		}
		header := http.Header{"Session-Id": {ident.New("stdio_")}}
		for name, value := range headerValues {
			if *value != "" {
				header.Set(name, *value)
			}
		}
		return serveStdio(command.Context(), user, header)
	}
	return command
}

// serveStdio relays between standard input and output and Remit's /mcp, until the input or ctx ends.
func serveStdio(ctx context.Context, user *client.Client, header http.Header) error {
	cmdutil.UseRootCAs(outbound.Client)
	outbound.Client.Transport = user.Transport(outbound.Client.Transport) // This process sends nothing else with that client.
	stopRenewing := user.KeepRenewed(ctx, nil)                            // A call can wait for an approver for longer than a secret lasts.
	defer stopRenewing()
	var remit *mcpclient.Server
	local := mcpserver.New(func(ctx context.Context, request *mcpserver.Request) (json.RawMessage, error) {
		return relay(ctx, remit, request)
	})
	remit = mcpclient.New(mcpclient.Config{
		URL:    cmdutil.URL() + "/mcp",
		Header: header,
		// The newer revision of MCP copies some of a tool's arguments into headers, for which the relay would have to know
		// each tool's definition. A session of the older revision needs no such knowledge.
		OnlyLegacy: true,
		MayAsk:     policy.MCPCapability("").Choices(),
		OnChange:   local.Changed,
	})
	defer remit.Close()
	err := local.ServeStdio(ctx, os.Stdin, os.Stdout)
	if ctx.Err() != nil {
		return nil // A signal is a normal way to stop
	}
	return err
}

// relay sends one request to Remit. If that fails, the error tells the client whether the call may have run.
func relay(ctx context.Context, remit *mcpclient.Server, request *mcpserver.Request) (json.RawMessage, error) {
	call := &mcpclient.Call{Method: request.Method, Params: request.Params(request.Name, request.Arguments), Traceparent: request.Traceparent}
	if request.Caller != nil { // a nil pointer would make a non-nil interface
		call.Caller = request.Caller
	}
	result, err := remit.Do(ctx, call)
	_, isRemitsAnswer := errors.AsType[*jsonrpc.Error](err)
	switch {
	case errors.Is(err, client.ErrNoSecret):
		return nil, fmt.Errorf("cannot use Remit at %s: %s", cmdutil.URL(), err.Error())
	case errors.Is(err, mcpclient.ErrNotRun):
		// The cause is not wrapped: a JSON-RPC error inside it would be sent to the client in place of this advice.
		return nil, fmt.Errorf("cannot use Remit at %s; check REMIT_URL and REMIT_KEY: %s", cmdutil.URL(), err.Error())
	case err != nil && !isRemitsAnswer:
		return nil, fmt.Errorf("the answer from Remit was lost, so the call may have run: %w", err)
	default:
		return result, err
	}
}
