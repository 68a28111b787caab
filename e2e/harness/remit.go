// Package harness runs the built binary as a user would, for the tests and the benchmark.
package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const anyPort = "127.0.0.1:0"

// Remit is one `remit up`, on free loopback ports. It can be stopped, and started again on the same data.
type Remit struct {
	Process
	Binary, Data string
	// Env holds its settings. It sees no other REMIT_ variable.
	Env []string

	// These are set by Start. MonitorURL needs the setting monitor_listen.
	URL, NATSURL, MonitorURL, ClickHouseURL, RootKey string
}

var readyLine = regexp.MustCompile(`msg="Remit is ready" http=(\S+) nats=(\S+)(?: monitor=(\S+))?(?: clickhouse=(\S+))?.*\n`)

// Start returns once decisions can be made. If the process exits first, the error has its output.
func (r *Remit) Start() error {
	if err := r.launch([]string{r.Binary, "up", "--data", r.Data, "--listen", anyPort, "--nats-listen", anyPort, "--clickhouse-listen", anyPort}, r.Env); err != nil {
		return err
	}
	ready, err := r.await(readyLine)
	if err != nil {
		return err
	}
	key, err := os.ReadFile(filepath.Join(r.Data, "admin.key"))
	r.URL, r.NATSURL, r.MonitorURL, r.ClickHouseURL, r.RootKey = ready[1], ready[2], ready[3], ready[4], strings.TrimSpace(string(key))
	return err
}

// Environment is this process's, with these variables in place of any that Remit reads.
func Environment(variables ...string) (environment []string) {
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "REMIT_") && !strings.HasPrefix(variable, "OTEL_") &&
			!strings.HasPrefix(variable, "ANTHROPIC_") && !strings.HasPrefix(variable, "OPENAI_") {
			environment = append(environment, variable)
		}
	}
	return append(environment, variables...)
}
