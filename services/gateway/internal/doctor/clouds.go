package doctor

import (
	"context"
	"errors"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/gateway/internal/cloudauth"
)

// checkCloud gets the machine's credentials for a model's cloud, and checks that its address answers. The clouds have no
// free request that takes the same permission as a call, so the credentials are not sent.
func (h *Handler) checkCloud(ctx context.Context, model *policy.Model, models []string) probe.Result {
	if failure, failed := errors.AsType[*cloudauth.Failure](h.Clouds.Check(ctx, model)); failed {
		return probe.Failure("%v. So the model proxy cannot call %s.", failure, probe.List(models)).WithFix("%s", failure.Fix())
	}
	found := probe.Reach(ctx, model.BaseURL)
	if found.Status == api.SetupOK {
		found.Message += " The machine has credentials for " + string(model.Cloud) + "; only a call shows whether they may use the model."
	}
	return found
}
