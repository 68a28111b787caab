package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestGeneratedFilesMatchTheTypes(t *testing.T) {
	files, err := generate("../..")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join("..", name)); !bytes.Equal(got, want) {
			t.Errorf("schemas/%s is out of date; run: go generate ./schemas", name)
		}
	}
	stored, _ := filepath.Glob("../events/*")
	for _, path := range stored {
		if files["events/"+filepath.Base(path)] == nil {
			t.Errorf("%s has no Go type, so logs that hold it would no longer open", path)
		}
	}
}
