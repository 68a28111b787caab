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
	"github.com/remit-gateway/remit/internal/domain/preview"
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
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.MCPReview, error) {
		return remit.ReviewMCPServer(ctx, args[0], *tenant)
	}, printReview)
}

// reviewItem is one of a server's tools or prompts.
type reviewItem struct {
	api.MCPDefinition
	// kind is "tool" or "prompt".
	kind string
}

// printReview prints a table, and then YAML for each item that needs the operator's attention. Everything else in that
// second part is a YAML comment, so that it can be pasted into the policy as it is.
func printReview(out *cmdutil.Output, review *api.MCPReview) {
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
	for _, item := range items {
		if item.Status == api.PinUnreviewed {
			printUnreviewed(out, review, item)
		}
	}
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

func printUnreviewed(out *cmdutil.Output, review *api.MCPReview, item reviewItem) {
	out.Linef("")
	out.Linef("# %s is off. Models would read all of this:", item.Name)
	printDiff(out, nil, item.Definition)
	out.Linef("# To turn it on, check its risk tier and price, and put this under tools:")
	printPolicyEntry(out, review, item)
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

// invalidInToolID matches the characters that a part of a tool's id cannot have.
var invalidInToolID = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// printPolicyEntry prints the entry under tools: that would pin an item. It suggests the tier read_only for a prompt, and
// for a tool that the server marks as read-only. For any other tool it suggests a tier that needs approval.
func printPolicyEntry(out *cmdutil.Output, review *api.MCPReview, item reviewItem) {
	var definition struct {
		Annotations struct {
			ReadOnly bool `json:"readOnlyHint"`
		} `json:"annotations"`
	}
	_ = json.Unmarshal(item.Definition, &definition) // a hint that is not a boolean counts as false
	toolID := invalidInToolID.ReplaceAllString(review.ServerID, "_") + "." + invalidInToolID.ReplaceAllString(item.Name, "_")
	if item.kind == "prompt" {
		toolID += "_prompt"
	}
	out.Linef("  - tool_id: %s", toolID)
	out.Linef("    owner_team: %s", quote(review.OwnerTeam))
	out.Linef("    execution_type: mcp")
	out.Linef("    mcp_server: %s", quote(review.ServerID))
	if toolID != review.ServerID+"."+item.Name {
		out.Linef("    mcp_%s: %s", item.kind, quote(item.Name))
	}
	out.Linef("    schema_hash: %s", item.SchemaHash)
	out.Linef("    cost_per_call_usd: 0")
	if item.kind == "prompt" || definition.Annotations.ReadOnly {
		out.Linef("    risk_tier: read_only")
		return
	}
	out.Linef("    risk_tier: irreversible_write")
	out.Linef("    summary: %s", quote("Call "+toolID))
	out.Linef("    rollback_owner: %s", quote(review.OwnerTeam))
}
