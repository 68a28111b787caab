// Package cluster says what each service needs when it runs by itself, and makes the secrets for that.
package cluster

import (
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

// Console is the service of the web pages. It reaches only a gateway.
const Console events.Service = "console"

// Services lists them all, in the reverse of the order in which one process stops them: audit signs last.
func Services() []events.Service { return append(events.Services(), bus.Gateway, Console) }

var keys = map[events.Service][]string{
	events.Registry:       {keyring.PayloadsFile},
	events.Authorization:  {keyring.PayloadsFile, keyring.DigestsFile, keyring.SigningFile},
	events.Ledger:         {keyring.PayloadsFile, keyring.DigestsFile},
	events.Approval:       {keyring.PayloadsFile, keyring.DigestsFile},
	events.Issuer:         {keyring.PayloadsFile, keyring.DigestsFile, keyring.SigningFile},
	events.Reconciliation: {keyring.PayloadsFile},
	events.Audit:          {keyring.PayloadsFile, keyring.CheckpointsFile},
}

// NeedsConsoleKey reports whether a service needs the console's key.
func NeedsConsoleKey(service events.Service) bool {
	return service == bus.Gateway || service == Console
}

// KeysOf returns the files of the keyring that some services need. It may name one twice.
func KeysOf(services ...events.Service) (files []string) {
	for _, service := range services {
		files = append(files, keys[service]...)
	}
	return files
}
