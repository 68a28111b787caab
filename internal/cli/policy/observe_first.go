package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// firstRole is the role that a policy without roles gets, unless --role names another.
const firstRole = "agent"

// sendOrAddTenant is send, except that it first adds the tenant to a policy that has none. That grants nothing, because
// such a policy lets no key make a call. Once there is a tenant, an unknown one may be mistyped, and is refused.
func (f *observeFlags) sendOrAddTenant(command *cobra.Command, remit *client.Client) (*api.Observed, error) {
	ctx := command.Context()
	observed, refusal := f.send(ctx, remit)
	if problem, refused := errors.AsType[*api.Problem](refusal); !refused || problem.Code != api.CodeInvalid || f.end {
		return observed, refusal
	}
	document, version, err := readInForce(ctx, remit)
	if err != nil || len(document.Tenants) > 0 {
		return nil, refusal
	}

	document.Tenants = []policy.Tenant{{TenantID: f.tenant}}
	added, role := "the tenant "+f.tenant, cmp.Or(f.role, "ROLE")
	if len(document.Roles) == 0 {
		role = cmp.Or(f.role, firstRole)
		document.Roles = []policy.Role{{Name: role}}
		added += ", and the role " + role + " with no scopes"
	}
	content, err := document.JSON()
	if err != nil {
		return nil, err
	}
	if _, err := remit.ApplyPolicy(ctx, content, client.ApplyOptions{IfVersion: &version}); err != nil {
		return nil, fmt.Errorf("the policy in force has no tenant, and %q cannot be added to it: %w", f.tenant, err)
	}
	command.PrintErrln(preview.Line("The policy in force had no tenant. It now has " + added + "."))
	command.PrintErrln("No file was changed. After observing, remit policy suggest prints the whole policy.")
	command.PrintErrln(preview.Line("To give an agent its key: remit key create --tenant " + f.tenant + " --role " + role))
	return f.send(ctx, remit)
}

// readInForce returns the policy in force, which is empty if none has been applied, and the registry's version.
func readInForce(ctx context.Context, remit *client.Client) (document *policy.Document, version uint64, err error) {
	found, err := remit.Policy(ctx)
	if err != nil {
		return nil, 0, err
	}
	rules, err := policy.Load(found.Policy)
	if err != nil {
		return nil, 0, err
	}
	rules.Document.Version = 1
	return rules.Document, found.RegistryVersion, nil
}
