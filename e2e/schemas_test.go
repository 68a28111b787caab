package e2e

import (
	"bufio"
	"context"
	"fmt"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var eventSchemas sync.Map

// checkLog runs at the end of every test: the first events of each type in its log must fit their published schema.
func (w *world) checkLog() {
	if !w.Running() {
		return
	}
	export, err := w.root().ExportLog(context.WithoutCancel(w.t.Context()))
	if err != nil {
		w.t.Error(err)
		return
	}
	defer export.Close()
	lines, seen := bufio.NewScanner(export), map[any]int{}
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		for _, event := range decode[struct {
			Commit struct{ Events []map[string]any }
		}](lines.Text()).Commit.Events {
			if seen[event["type"]]++; seen[event["type"]] > 20 {
				continue
			}
			known, _ := eventSchemas.Load(event["type"])
			schema, compiled := known.(*jsonschema.Schema)
			if !compiled {
				schema = jsonschema.NewCompiler().MustCompile(fmt.Sprintf("../schemas/events/%s.json", event["type"]))
				eventSchemas.Store(event["type"], schema)
			}
			if err := schema.Validate(event); err != nil {
				w.t.Error(err)
			}
		}
	}
}
