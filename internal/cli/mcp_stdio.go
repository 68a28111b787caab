package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

func mcpStdioCommand() *cobra.Command {
	command := &cobra.Command{Use: "stdio", Short: "Be an MCP server on standard input and output, in front of REMIT_URL", Args: cobra.NoArgs}
	headers := map[string]*string{}
	for _, flag := range [][2]string{
		{"run-id", "the run; left out, each start is one"}, {"user", "whom the agent acts for"}, {"customer", "whom its calls are booked to"},
		{"agent", "the agent, as id@version"}, {"prompt-version", "the version of its prompt"}, {"wait", "how long a pending call is held, such as 45s"},
	} {
		headers["Remit-"+flag[0]] = command.Flags().String(flag[0], "", flag[1])
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		secret := strings.TrimSpace(os.Getenv("REMIT_KEY"))
		if secret == "" {
			return errors.New("REMIT_KEY is not set; give it in the env of this server in the client's settings")
		}
		header := http.Header{"Authorization": {"Bearer " + secret}, "Session-Id": {ident.New("stdio_")}}
		for name, value := range headers {
			if *value != "" {
				header.Set(name, *value)
			}
		}
		trust(outbound.Client)
		var remit *mcpclient.Server
		front := mcpserver.New(func(ctx context.Context, request *mcpserver.Request) (json.RawMessage, error) {
			return relay(ctx, remit, request)
		})
		// A session needs no knowledge of the tools, which the modern revision's headers would.
		remit = mcpclient.New(mcpclient.Config{
			URL: remitURL() + "/mcp", Header: header, OnlyLegacy: true, MayAsk: policy.MCPCapability("").Choices(), OnChange: front.Changed,
		})
		defer remit.Close()
		if err := front.ServeStdio(command.Context(), os.Stdin, os.Stdout); command.Context().Err() == nil {
			return err
		}
		return nil
	}
	return command
}

func relay(ctx context.Context, remit *mcpclient.Server, request *mcpserver.Request) (json.RawMessage, error) {
	call := &mcpclient.Call{Method: request.Method, Params: request.Params(request.Name, request.Arguments), Traceparent: request.Traceparent}
	if request.Caller != nil {
		call.Caller = request.Caller
	}
	result, err := remit.Do(ctx, call)
	if _, refused := errors.AsType[*jsonrpc.Error](err); err != nil && errors.Is(err, mcpclient.ErrNotRun) {
		return nil, fmt.Errorf("cannot use Remit at %s; check REMIT_URL and REMIT_KEY: %s", remitURL(), err.Error())
	} else if err != nil && !refused {
		return nil, fmt.Errorf("the answer from Remit was lost, so the call may have run: %w", err)
	}
	return result, err
}
