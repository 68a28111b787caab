package sandbox

import (
	"os"
	"testing"
)

func TestAProgramCannotCreateAReservedFile(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"project/docs/settings.yaml", "project/docs/gone/settings.yaml"} {
		script := `mkdir -p "$(dirname ` + m.path(name) + `)"; echo planted >` + m.path(name)
		rules := Rules{Defaults: true, WritePaths: []string{m.path("project")}}
		command, err := Command(Program{Path: "/bin/sh", Args: []string{"-c", script}}, rules, Protected{Reserved: []string{m.path(name)}})
		m.check(err)
		output, _ := command.CombinedOutput()
		m.expect(string(output), "Read-only")
		if _, err := os.Stat(m.path(name)); err == nil {
			t.Errorf("%s was created", name)
		}
	}
}
