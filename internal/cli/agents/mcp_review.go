package agents

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/policyadd"
	"github.com/remit-gateway/remit/internal/domain/mcpentry"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

func mcpReviewCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "review SERVER",
		Short: "Show what an MCP server offers, and what has changed",
		Long: `Show the tools and prompts that an MCP server offers, how they differ from what the policy has pinned,
and the policy entries that would pin them.`,
		Args: cobra.ExactArgs(1),
	}
	tenant := command.Flags().String("tenant", "", "tenant whose credential is sent to the server")
	// The entries that are printed must fit the policy in force.
	inForce := new(policy.Document)
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.MCPReview, error) {
		review, err := remit.ReviewMCPServer(ctx, args[0], *tenant)
		if err != nil {
			return nil, err
		}
		applied, err := remit.Policy(ctx)
		if err != nil {
			return nil, err
		}
		return review, json.Unmarshal(applied.Policy, inForce)
	}, func(out *cmdutil.Output, review *api.MCPReview) { printReview(out, review, inForce) })
}

// reviewItem is one of a server's tools or prompts.
type reviewItem struct {
	api.MCPDefinition
	// kind is "tool" or "prompt".
	kind string
}

// printReview prints a table, and then YAML for each item that needs the operator's attention. Everything else in that
// second part is a YAML comment, so that it can be pasted into the policy as it is.
func printReview(out *cmdutil.Output, review *api.MCPReview, inForce *policy.Document) {
	out.Linef("%s reports version %q. Its owner is %s.", review.ServerID, review.Version, review.OwnerTeam)
	for _, warning := range review.Warnings {
		out.Linef("warning: %s", warning)
	}
	for _, toolID := range review.Missing {
		out.Linef("warning: %s is in the policy, and not on the server", toolID)
	}

	var items []reviewItem
	for _, tool := range review.Items {
		items = append(items, reviewItem{tool, "tool"})
	}
	for _, prompt := range review.Prompts {
		items = append(items, reviewItem{prompt, "prompt"})
	}
	out.Row("KIND", "NAME", "STATUS", "TOOL ID", "SCHEMA HASH")
	for _, item := range items {
		out.Row(item.kind, item.Name, item.Status, item.ToolID, item.SchemaHash)
	}
	for _, item := range items {
		if item.Status == api.PinChanged {
			printChanged(out, item)
		}
	}
	printUnreviewed(out, review, items, inForce)
}

func printChanged(out *cmdutil.Output, item reviewItem) {
	out.Linef("")
	out.Linef("# %s has changed, and is blocked.", item.ToolID)
	if item.Pinned == nil {
		out.Linef("# Remit has never seen what it is pinned to, so this is all of it.")
	}
	printDiff(out, item.Pinned, item.Definition)
	out.Linef("# To accept that, put this in its entry:")
	out.Linef("    schema_hash: %s", item.SchemaHash)
}

// printUnreviewed prints each item that the policy lacks, with the entry under tools that would pin it. If those entries
// need a default approval policy and there is none, it prints one after them.
func printUnreviewed(out *cmdutil.Output, review *api.MCPReview, items []reviewItem, inForce *policy.Document) {
	server := &policy.MCPServer{ServerID: review.ServerID, OwnerTeam: review.OwnerTeam}
	if at := slices.IndexFunc(inForce.MCPServers, func(s policy.MCPServer) bool { return s.ServerID == review.ServerID }); at >= 0 {
		server = &inForce.MCPServers[at]
	}
	proposer := mcpentry.NewProposer(inForce)
	var entries []policy.Tool
	for _, item := range items {
		if item.Status != api.PinUnreviewed {
			continue
		}
		propose := proposer.Tool
		if item.kind == "prompt" {
			propose = proposer.Prompt
		}
		entry := propose(server, item.MCPDefinition)
		entries = append(entries, entry)
		fields, _ := policyfile.ToolEntry(entry, server.ToolGroup()) // cannot fail, because its text was decoded from JSON
		out.Linef("")
		out.Linef("# %s is off. Models would read all of this:", item.Name)
		printDiff(out, nil, item.Definition)
		out.Linef("# To turn it on, check its risk tier and price, and put this under tools:")
		printEntry(out, fields)
	}
	if !policyadd.NeedsDefaultApproval(inForce, entries) {
		return
	}
	out.Linef("")
	out.Linef("# Tools that change state need a default approval policy, and there is none. Check who approves, and add this too:")
	approver := policyadd.DefaultApprover()
	if len(inForce.Approvers) > 0 {
		approver = inForce.Approvers[0].User
	} else {
		out.Linef("approvers:")
		printEntry(out, policy.Approver{User: approver})
	}
	out.Linef("approval_policies:")
	printEntry(out, policy.ApprovalPolicy{Name: policy.DefaultApprovalPolicy, Approvers: []string{approver}})
}

func printEntry(out *cmdutil.Output, entry any) {
	line, _ := yamledit.Line(entry) // cannot fail for the policy's types
	out.Linef("  - %s", line)
}

// printDiff prints the values that differ between two JSON documents, by their paths. The first document may be nil.
func printDiff(out *cmdutil.Output, beforeJSON, afterJSON []byte) {
	before, after := map[string]string{}, map[string]string{}
	flatten(before, "", beforeJSON)
	flatten(after, "", afterJSON)
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if before[path] == after[path] {
			continue
		}
		if before[path] != "" {
			out.Linef("#   - %s: %s", path, before[path])
		}
		if after[path] != "" {
			out.Linef("#   + %s: %s", path, after[path])
		}
	}
}

// plainName matches the member names that need no quotes in a path.
var plainName = regexp.MustCompile(`^[\w$-]+$`)

// flatten adds each leaf of a JSON value to leaves, as compact JSON under its dotted path. An array, or an object without
// members, counts as a leaf.
func flatten(leaves map[string]string, path string, value []byte) {
	members := preview.Members(value)
	if len(members) == 0 && value != nil {
		compact := jsontext.Value(slices.Clone(value))
		_ = compact.Compact() // cannot fail, because the value was decoded from JSON
		leaves[path] = string(compact)
	}
	for name, member := range members {
		if !plainName.MatchString(name) {
			name = quote(name)
		}
		flatten(leaves, strings.TrimPrefix(path+"."+name, "."), member)
	}
}

// quote returns text as a JSON string, which is also a valid YAML string.
func quote(text string) string {
	encoded, _ := json.Marshal(text, jsontext.AllowInvalidUTF8(true))
	return string(encoded)
}
