// Package cluster says which keys each service needs when it runs in a process of its own, and writes a cluster's keys,
// certificates and passwords for `remit cluster init`. Package app uses it to give each service only its own keys.
package cluster

import (
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

// Console is the service that serves the web pages. It talks only to a gateway, and never to NATS.
const Console events.Service = "console"

// Services lists every service. A process stops them in the reverse order, so that audit stops last and can sign a
// checkpoint of all that the others wrote.
func Services() []events.Service { return append(events.Services(), bus.Gateway, Console) }

// keyFiles lists the key files that each service needs. The gateway and the console need none of them.
var keyFiles = map[events.Service][]string{
	events.Registry:       {keyring.PayloadsFile},
	events.Authorization:  {keyring.PayloadsFile, keyring.DigestsFile, keyring.SigningFile},
	events.Ledger:         {keyring.PayloadsFile, keyring.DigestsFile},
	events.Approval:       {keyring.PayloadsFile, keyring.DigestsFile},
	events.Issuer:         {keyring.PayloadsFile, keyring.DigestsFile, keyring.SigningFile},
	events.Reconciliation: {keyring.PayloadsFile},
	events.Audit:          {keyring.PayloadsFile, keyring.CheckpointsFile},
}

// NeedsConsoleKey reports whether a service needs the key that seals the console's sign-ins.
func NeedsConsoleKey(service events.Service) bool {
	return service == bus.Gateway || service == Console
}

// KeysOf returns the names of the key files that the given services need. A name may appear more than once.
func KeysOf(services ...events.Service) (files []string) {
	for _, service := range services {
		files = append(files, keyFiles[service]...)
	}
	return files
}
