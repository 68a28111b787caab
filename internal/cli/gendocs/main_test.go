package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheGeneratedPagesAreCurrent(t *testing.T) {
	root := filepath.Join("..", "..", "..")
	generated, err := pages(root)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range generated {
		got, err := os.ReadFile(filepath.Join(root, "docs", name))
		if err != nil {
			t.Fatal(err)
		}
		if string(got) != want {
			t.Errorf("docs/%s is stale; run: go generate ./internal/cli", name)
		}
	}
}
