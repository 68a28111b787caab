package mcpimport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// announce says which program is about to run, or which server is about to be asked.
func (im *importer) announce(c *candidate) {
	action := "connecting to " + c.entry.URL
	if c.command != nil {
		where := "in a sandbox"
		if c.command.Sandbox != nil && c.command.Sandbox.None {
			where = "without a sandbox"
		}
		action = fmt.Sprintf("running %s: %s", where, strings.Join(c.command.Command, " "))
	}
	fmt.Fprintln(im.progress, preview.Line(c.ServerID+": "+action))
}

// probe asks a server for its tools and prompts. If it cannot start without writing in its project, as uv does to make its
// environment, it gets scratch space there.
func (im *importer) probe(ctx context.Context, c *candidate) error {
	err := im.list(ctx, c)
	hasReadOnlyProject := c.isNewCommand && c.command.Sandbox != nil && c.command.Sandbox.ReadPaths != nil
	if err == nil || !hasReadOnlyProject || !strings.Contains(strings.ToLower(err.Error()), "read-only file system") {
		return err
	}
	c.command.Sandbox.ReadPaths = nil
	c.warnOfScratch(c.command.Dir)
	return im.list(ctx, c)
}

// list fetches a server's tools and prompts, as the gateway will. The secrets stay in memory.
func (im *importer) list(ctx context.Context, c *candidate) error {
	secrets := mcpclient.Secrets{}
	for _, secret := range c.target.Secrets {
		secrets[secret.Credential] = cmp.Or(secret.Value, os.Getenv(secret.Variable()))
		if secrets[secret.Credential] == "" {
			return fmt.Errorf("%s needs %s, which has no value here; set %s, and import again",
				secret.Place, cmp.Or(secret.Lacks, "a secret"), secret.Variable())
		}
	}
	config := mcpclient.Config{URL: c.entry.URL, Header: secrets.Header(c.entry.Headers), Secrets: secrets, Protected: im.settings.Protected()}
	if c.entry.Credential != "" {
		config.Header.Set("Authorization", "Bearer "+secrets[c.entry.Credential])
	}
	if c.command != nil {
		config.Command = withoutMissingFolders(*c.command)
	}
	server := mcpclient.New(config)
	defer server.Close()

	tools, err := server.List(ctx, mcpclient.Tools, 0)
	if err != nil {
		return c.explain(err, secrets)
	}
	if tools.Incomplete != nil {
		c.notef("its list of tools may lack something: %s", hide(tools.Incomplete.Error(), secrets))
	}
	c.tools = definitionsOf(tools, secrets)
	if prompts, err := server.List(ctx, mcpclient.Prompts, 0); err == nil {
		c.prompts = definitionsOf(prompts, secrets)
	}
	if resources, err := server.List(ctx, mcpclient.Resources, 0); err == nil && len(resources.Items) > 0 {
		c.notef("its resources are off until an entry with mcp_resources names them")
	}
	return nil
}

// withoutMissingFolders leaves out of a command's sandbox the folders that are only created once it has been imported.
func withoutMissingFolders(command mcpclient.Command) *mcpclient.Command {
	if command.Sandbox != nil {
		rules := *command.Sandbox
		rules.WritePaths = slices.DeleteFunc(slices.Clone(rules.WritePaths), func(path string) bool { return !exists(path) })
		command.Sandbox = &rules
	}
	return &command
}

// definitionsOf returns the items that can be pinned. Their text may be copied into the policy, so it is redacted.
func definitionsOf(listing *mcpclient.Listing, secrets mcpclient.Secrets) (definitions []api.MCPDefinition) {
	for _, item := range listing.Items {
		if listing.Find(item.Name) != nil {
			redacted := mcpclient.Redact(item.JSON, secrets)
			definitions = append(definitions, api.MCPDefinition{Name: item.Name, SchemaHash: item.Hash, Definition: redacted})
		}
	}
	return definitions
}

// hide removes the secrets from a message for people, even those that are too short to be removed from a tool's result.
func hide(message string, secrets mcpclient.Secrets) string {
	message = mcpclient.Redact(message, secrets)
	for _, value := range secrets {
		message = strings.ReplaceAll(message, value, outbound.Redacted)
	}
	return message
}

// notRun matches the start of an error that is only of use to someone who has made a call.
var notRun = regexp.MustCompile(`^(` + mcpclient.ErrNotRun.Error() + `[^:]*: )+`)

// explain returns why a server has not answered, and the way on where one is known.
func (c *candidate) explain(err error, secrets mcpclient.Secrets) error {
	cause := notRun.ReplaceAllString(hide(err.Error(), secrets), "")
	switch {
	case strings.Contains(cause, sandbox.Advice):
		cause = strings.Replace(cause, "write sandbox: none in its entry", "import it with --no-sandbox "+c.ServerID, 1)
	case c.command != nil:
	case strings.Contains(cause, "answered 401") || strings.Contains(cause, "answered 403"):
		cause += "; Remit cannot sign in through a browser, so its entry needs a valid token in a header"
	case c.target.UsedSSE:
		cause += "; Remit does not speak the older SSE transport, so give the server's Streamable HTTP url, which often ends in /mcp"
	}
	return errors.New(cause)
}

// verify has the running Remit reach each new server itself. That finds a Remit which reads other settings or lacks a
// secret, and stores the definitions for later reviews.
func (im *importer) verify(ctx context.Context, candidates []*candidate) {
	var reviews errgroup.Group
	reviews.SetLimit(maxAtOnce)
	for _, c := range candidates {
		if c.Status == imported {
			reviews.Go(func() error {
				c.NotReady = im.whyNotReady(ctx, c)
				return nil
			})
		}
	}
	_ = reviews.Wait() // They return no errors.
}

func (im *importer) whyNotReady(ctx context.Context, c *candidate) string {
	review, err := im.policies.Remit.ReviewMCPServer(ctx, c.ServerID, "")
	_, isLocal := cmdutil.LoopbackHost(cmdutil.URL())
	switch {
	case err == nil && slices.ContainsFunc(review.Items, func(item api.MCPDefinition) bool { return item.Status == api.PinChanged }):
		return "it gives Remit other definitions than it gave here; see remit mcp review " + c.ServerID
	case err == nil:
		return ""
	case c.command != nil && !isLocal:
		return fmt.Sprintf("%v Remit runs on another machine: install the program there, and copy its entry under mcp_commands from %s "+
			"to the settings file of each gateway", err, im.settings.File)
	case strings.Contains(err.Error(), commandsSetting):
		return fmt.Sprintf("Remit does not take its mcp_commands from %s; import again with the --config or REMIT_DATA of remit up, "+
			"and do not give it mcp_commands as a flag or a variable", im.settings.File)
	default:
		return err.Error()
	}
}
