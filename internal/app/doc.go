// Package app assembles a Remit process from its settings. It opens the data folder and the keys, connects to NATS or
// starts the embedded server, builds the services and runs them.
// Only this package imports the services, and its subpackage offline, which runs their rules with no server.
//
// Package cli parses the command line and calls one of the functions below. Each of them opens what it needs and
// closes it again before it returns.
//
//	up.go        Up runs every service in one process, and Serve runs one service of a cluster
//	setup.go     SetUpCluster creates the streams of a cluster
//	backup.go    Backup and Restore
//	recover.go   Recover lets Remit go on with a log that has lost commits
//	keyfiles.go  ReplaceKeyFiles
//	monitor.go   CheckHealth, and the monitor port that it asks
//
// To follow a start, read process.run in up.go. It opens the ports (edge.go), connects to NATS (nats.go), opens the
// streams (stores.go), checks that they have lost nothing (watermarks.go) and builds the services (services.go).
package app
