package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Container is a service of docker-compose.yml, as docker-compose reads it.
type Container struct {
	Image       string
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Type, Source, Target string }
	Deploy      struct{ Replicas int }
	Healthcheck struct{ Test []string }
}

// readCompose copies the deployment files to dir, creates the secrets there as the docs describe, and has
// docker-compose validate and parse the file.
func readCompose(binary, project, dir string) (map[string]Container, error) {
	file, err := os.ReadFile(filepath.Join(project, "docker-compose.yml"))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "docker-compose.yml"), file, 0o600); err != nil { //nolint:gosec // the folder is the test's
		return nil, err
	}
	if err := os.CopyFS(filepath.Join(dir, "deploy", "nats"), os.DirFS(filepath.Join(project, "deploy", "nats"))); err != nil {
		return nil, err
	}
	var output []byte
	for _, line := range [][]string{{binary, "cluster", "init", "deploy/secrets"}, {"docker-compose", "config", "--format", "json"}} {
		var stderr bytes.Buffer
		command := exec.Command(line[0], line[1:]...)
		command.Dir = dir
		command.Env = Environment()
		command.Stderr = &stderr
		output, err = command.Output()
		if err != nil || stderr.Len() > 0 {
			return nil, fmt.Errorf("%v: %w: %s", line, err, &stderr)
		}
	}
	var read struct{ Services map[string]Container }
	err = json.Unmarshal(output, &read)
	return read.Services, err
}
