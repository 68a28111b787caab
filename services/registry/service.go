package registry

import (
	"context"
	"sync"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Config holds the registry's dependencies.
type Config struct {
	service.Platform
	// RootSecret is the secret that becomes the root key when the service starts, unless it is that already.
	RootSecret string
	// RootFile is the path that RootSecret was read from. It is used only in messages.
	RootFile string
}

// registry is the running service. Its methods are the command handlers.
type registry struct {
	Config
	*runner.Runner[*state]
	// destroying is held while the tokens of closed connections are destroyed.
	destroying sync.Mutex
}

// New returns the registry service.
func New(config Config) service.Service {
	return &registry{Config: config, Runner: service.NewRunner(config.Platform, events.Registry, newState)}
}

// Run implements service.Service.
func (r *registry) Run(ctx context.Context, started func()) error {
	parts := service.Parts{
		Runner:  r.Runner,
		Prepare: r.adoptRoot,
		Routes: []bus.Route{
			commands.ApplyPolicy.Handle(r.applyPolicy),
			commands.GetPolicy.Handle(r.getPolicy),
			commands.Observe.Handle(r.observe),
			commands.EndObserving.Handle(r.endObserving),
			commands.CreateKey.Handle(r.createKey),
			commands.IssueKey.Handle(r.issueKey),
			commands.AdmitToConsole.Handle(r.admitToConsole),
			commands.ListKeys.Handle(r.listKeys),
			commands.Access.Handle(r.access),
			commands.Delegate.Handle(r.delegate),
			commands.ListDelegations.Handle(r.listDelegations),
			commands.RevokeKey.Handle(r.revokeKey),
			commands.RevokeUser.Handle(r.revokeUser),
			commands.ConfirmKey.Handle(r.confirmKey),
			commands.SignOut.Handle(r.signOut),
			commands.Freeze.Handle(r.freeze),
			commands.ListFreezes.Handle(r.listFreezes),
			commands.Unfreeze.Handle(r.unfreeze),
			commands.OpenConnection.Handle(r.openConnection),
			commands.ReadTokens.Handle(r.readTokens),
			commands.EndRefresh.Handle(r.endRefresh),
			commands.Disconnect.Handle(r.disconnect),
			commands.EraseConnections.Handle(r.eraseConnections),
			commands.DestroyTokens.Handle(r.destroyTokens),
		},
		Workers: []func(context.Context) error{r.exportObserving},
	}
	parts.Routes = append(parts.Routes, r.sessionRoutes()...)
	return parts.Run(ctx, r.Platform, started)
}
