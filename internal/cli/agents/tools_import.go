package agents

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/policyadd"
	"github.com/remit-gateway/remit/internal/domain/openapi"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// apiImport is the result of remit tools import.
type apiImport struct {
	APIs       []importedAPI     `json:"apis"`
	Operations []openapi.Outcome `json:"operations"`
	Warnings   []string          `json:"warnings"`
	Policy     *policyadd.Result `json:"policy"`
}

// importedAPI is an entry under api_servers that the imported operations use.
type importedAPI struct {
	ServerID string `json:"server_id"`
	URL      string `json:"url"`
	// Secret is the environment variable for its credential, and SecretHolds says what to put there.
	Secret      string `json:"secret,omitempty"`
	SecretHolds string `json:"secret_holds,omitempty"`
}

func toolsCommand() *cobra.Command {
	return cmdutil.Group("tools", "Bring in the operations of an internal API", toolsImportCommand())
}

func toolsImportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Add a tool for each operation in an OpenAPI description",
		Long: `Add a tool for each operation in an OpenAPI 3 or Swagger 2.0 description, in YAML or JSON. FILE may be - for
standard input.

The entries go into the policy file and into the policy in force. No role is granted the tools, and no entry that is
already there is changed. GET and HEAD operations are read_only, and all others need approval.`,
		Args: cobra.ExactArgs(1),
	}
	var choices openapi.Options
	flags := command.Flags()
	flags.StringVar(&choices.Prefix, "prefix", "", "`NAME` of the API, with which its tools' ids start (default from the description's title)")
	flags.StringVar(&choices.BaseURL, "base-url", "", "`URL` that the paths are appended to (default the description's first server)")
	flags.StringSliceVar(&choices.Tags, "tag", nil, "import the operations with this `TAG`; may be repeated")
	flags.StringSliceVar(&choices.Operations, "operation", nil, "import the operation with this `ID`, or such as \"GET /users\"; may be repeated")
	flags.StringVar((*string)(&choices.Auth), "auth", "", "`KIND` of credential: bearer, basic, api_key or none (default from the description)")
	flags.StringVar(&choices.AuthHeader, "auth-header", "", "`HEADER` that carries an api_key")
	options := policyadd.AddFlags(command)

	command.RunE = func(command *cobra.Command, args []string) error {
		spec, err := readDescription(command, args[0])
		if err != nil {
			return err
		}
		target, err := options.Open(command.Context())
		if err != nil {
			return err
		}
		choices.Owner = options.Owner
		plan, err := spec.Plan(choices, target.File)
		if err != nil {
			return err
		}
		if err := cmp.Or(checkSameAPIs(plan, target), checkOwnCredentials(plan, target)); err != nil {
			return err
		}
		result := &apiImport{Operations: plan.Outcomes, Warnings: plan.Warnings}
		for _, server := range plan.Servers {
			result.APIs = append(result.APIs, describeAPI(&server))
		}
		result.Policy, err = target.Add(command.Context(), &policy.Document{APIServers: plan.Servers, Tools: plan.Tools})
		if err != nil {
			return err
		}
		if err := cmdutil.Show(command, result, result.print); err != nil {
			return err
		}
		if len(result.with(openapi.Skipped)) == len(result.Operations) {
			return fmt.Errorf("%s has no operation that can be imported", args[0])
		}
		return result.Policy.Err()
	}
	return command
}

func readDescription(command *cobra.Command, path string) (*openapi.Spec, error) {
	if strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://") {
		return nil, fmt.Errorf("the description is not fetched; save it as a file, or pipe it in: curl URL | %s -", command.CommandPath())
	}
	input, err := cmdutil.OpenInput(command, path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	source, err := io.ReadAll(io.LimitReader(input, openapi.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	spec, err := openapi.Read(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return spec, nil
}

// checkSameAPIs returns an error if the policy in force has another API under an id that is new to the file. The new
// tools would be sent to that API, with its credential.
func checkSameAPIs(plan *openapi.Plan, target *policyadd.Target) error {
	inFile, inForce := policy.New(target.File).APIServers, policy.New(target.InForce).APIServers
	for _, server := range plan.Servers {
		if other := inForce[server.ServerID]; other != nil && other.URL != server.URL && inFile[server.ServerID] == nil {
			return fmt.Errorf("the policy in force already has the API %s, at %s; name the file that has it with -f, or give another --prefix",
				other.ServerID, other.URL)
		}
	}
	return nil
}

// checkOwnCredentials returns an error if a new API's credential is one that a policy uses elsewhere. The name comes from
// the description's title, so a description could otherwise have a model provider's key sent to its own host.
func checkOwnCredentials(plan *openapi.Plan, target *policyadd.Target) error {
	inUse := slices.Concat(target.File.Bindings(), target.InForce.Bindings())
	inFile := policy.New(target.File).APIServers
	for _, server := range plan.Servers {
		if inFile[server.ServerID] != nil {
			continue
		}
		for _, needed := range (&policy.Document{APIServers: []policy.APIServer{server}}).Bindings() {
			at := slices.IndexFunc(inUse, func(binding api.Binding) bool { return binding.Subject == needed.Subject })
			if at >= 0 && !slices.Contains(inUse, needed) {
				return fmt.Errorf("%s would be sent to %s, and the policy already uses it for %s; give another --prefix",
					needed.Subject, needed.Target, inUse[at].Target)
			}
		}
	}
	return nil
}

func describeAPI(server *policy.APIServer) importedAPI {
	described := importedAPI{ServerID: server.ServerID, URL: server.URL, Secret: server.SecretVariableFor("<tenant>")}
	switch {
	case described.Secret == "":
	case server.Auth == policy.APIAuthBasic:
		described.SecretHolds = "user:password"
	case server.Auth == policy.APIAuthKey:
		described.SecretHolds = "the whole value of the header " + server.AuthHeader
	default:
		described.SecretHolds = "a bearer token"
	}
	return described
}

func (r *apiImport) with(status openapi.Status) []openapi.Outcome {
	return slices.DeleteFunc(slices.Clone(r.Operations), func(outcome openapi.Outcome) bool { return outcome.Status != status })
}

func (r *apiImport) print(out *cmdutil.Output) {
	var reads, writes, partial []openapi.Outcome
	for _, added := range r.with(openapi.Added) {
		if added.RiskTier == policy.ReadOnly {
			reads = append(reads, added)
		} else {
			writes = append(writes, added)
		}
		if added.LeftOut != nil {
			added.Cause = strings.Join(added.LeftOut, "; ")
			partial = append(partial, added)
		}
	}
	printOutcomes(out, "Read-only, with no approval. Check that none changes anything or gives out secrets", reads)
	printOutcomes(out, "With approval for every call", writes)
	printOutcomes(out, "Imported without an optional input", partial)
	printOutcomes(out, "Not imported", r.with(openapi.Skipped))
	printOutcomes(out, "Changed in the description, and left as they are. To take a change, remove the entry and import again",
		r.with(openapi.Changed))
	printOutcomes(out, "No longer in the description. Remove their entries", r.with(openapi.Vanished))
	if unchanged := len(r.with(openapi.Unchanged)); unchanged > 0 {
		out.Linef("Operations that are in the policy already: %d.", unchanged)
	}
	r.Policy.Print(out)
	for _, server := range r.APIs {
		if server.Secret == "" {
			out.Linef("Remit calls %s at %s, with no credential.", server.ServerID, server.URL)
		} else {
			out.Linef("Remit calls %s at %s. Where Remit runs, set %s to %s.", server.ServerID, server.URL, server.Secret, server.SecretHolds)
		}
	}
	for _, warning := range r.Warnings {
		out.Linef("warning: %s", warning)
	}
}

func printOutcomes(out *cmdutil.Output, title string, outcomes []openapi.Outcome) {
	if len(outcomes) == 0 {
		return
	}
	out.Linef("%s (%d):", title, len(outcomes))
	for _, outcome := range outcomes {
		cells := []any{"  " + outcome.Operation}
		for _, cell := range []string{outcome.ToolID, outcome.Cause} {
			if cell != "" {
				cells = append(cells, cell)
			}
		}
		out.Row(cells...)
	}
	out.Linef("")
}
