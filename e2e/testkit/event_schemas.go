package testkit

import (
	"bufio"
	"context"
	"fmt"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit-gateway/remit/internal/testbed"
)

// maxCheckedPerType limits how many events of each type are validated in one log, since load tests write thousands.
const maxCheckedPerType = 20

// eventSchemas caches the compiled schema of each event type.
var eventSchemas sync.Map

// CheckEventSchemas validates the first events of each type in the log against their published schema. It runs at the
// end of every test whose server is still running.
func (s *Server) CheckEventSchemas() {
	if !s.Running() {
		return
	}
	export, err := s.Root().ExportLog(context.WithoutCancel(s.T.Context()))
	if err != nil {
		s.T.Error(err)
		return
	}
	defer export.Close()
	lines := bufio.NewScanner(export)
	seen := map[any]int{}
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		for _, event := range Decode[struct {
			Commit struct{ Events []map[string]any }
		}](lines.Text()).Commit.Events {
			seen[event["type"]]++
			if seen[event["type"]] > maxCheckedPerType {
				continue
			}
			known, _ := eventSchemas.Load(event["type"])
			schema, compiled := known.(*jsonschema.Schema)
			if !compiled {
				schema = jsonschema.NewCompiler().MustCompile(testbed.Path(fmt.Sprintf("schemas/events/%s.json", event["type"])))
				eventSchemas.Store(event["type"], schema)
			}
			if err := schema.Validate(event); err != nil {
				s.T.Error(err)
			}
		}
	}
}
