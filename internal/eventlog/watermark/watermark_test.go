package watermark_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/testbed"
)

func open(t *testing.T, folder string) *watermark.File {
	file := testbed.Must(watermark.Open(folder))
	t.Cleanup(func() { testbed.Check(t, file.Close()) })
	return file
}

func raise(t *testing.T, file *watermark.File, name string, position uint64) {
	testbed.Check(t, file.Raise(name, watermark.Mark{Position: position, Until: 1}))
}

func expect(t *testing.T, file *watermark.File, name string, want watermark.Mark) {
	t.Helper()
	if got := file.Get(name); got != want {
		t.Errorf("%s is %+v; want %+v", name, got, want)
	}
}

func TestAMarkOnlyRisesAndIsThereWithoutAClose(t *testing.T) {
	folder := t.TempDir()
	file := open(t, folder)
	raise(t, file, "a", 7)
	raise(t, file, "a", 5)
	testbed.Check(t, file.Release("a", 6))
	expect(t, open(t, folder), "a", watermark.Mark{Position: 7, Until: 1})

	testbed.Check(t, file.Release("a", 7))
	raise(t, file, "a", 7)
	expect(t, open(t, folder), "a", watermark.Mark{Position: 7})
}

func TestDamageNeverProducesAFalseMark(t *testing.T) {
	folder := t.TempDir()
	file, path := open(t, folder), filepath.Join(folder, watermark.FileName)
	raise(t, file, "a", 7)
	raise(t, file, "b", 9)
	whole := testbed.Must(os.ReadFile(path))
	for at := 0; at < 64; at += 3 {
		whole[at] ^= 1
		testbed.Check(t, os.WriteFile(path, whole, 0o600))
		whole[at] ^= 1
		damaged := open(t, folder)
		expect(t, damaged, "a", watermark.Mark{})
		expect(t, damaged, "b", watermark.Mark{Position: 9, Until: 1})
	}
}

func TestARecoveryEndsEarlierMarks(t *testing.T) {
	folder := t.TempDir()
	file := open(t, folder)
	raise(t, file, "a", 7)
	raise(t, file, "b", 9)
	file.SetRecovery("rec_1")
	raise(t, file, "a", 3)

	for _, named := range []string{"rec_1", ""} {
		again := open(t, folder)
		again.SetRecovery(named)
		expect(t, again, "a", watermark.Mark{Position: 3, Until: 1, Recovery: "rec_1"})
		expect(t, again, "b", watermark.Mark{})
	}
}

func TestInstancesThatShareAFolderKeepTheHigherMark(t *testing.T) {
	folder := t.TempDir()
	first, second := open(t, folder), open(t, folder)
	raise(t, second, "b", 1)
	raise(t, second, "a", 5)
	raise(t, first, "a", 7)
	expect(t, open(t, folder), "a", watermark.Mark{Position: 7, Until: 1})
}

func TestRevocationsAreKeptOnceAndOutlastACutLine(t *testing.T) {
	folder, log := t.TempDir(), testbed.NewLog()
	keep := func(keyID string) {
		commit := log.Append(events.Registry, &events.KeyRevoked{Revision: log.Revision(), KeyID: keyID})
		testbed.Check(t, testbed.Must(watermark.OpenRevocations(folder)).Keep(commit))
	}
	keep("cut")
	testbed.Check(t, os.Truncate(filepath.Join(folder, watermark.RevocationsFileName), 10))
	keep("whole")
	keep("whole")
	if found := testbed.Must(watermark.ReadRevocations(folder)); len(found) != 1 || found[0].KeyID != "whole" {
		t.Errorf("found %+v", found)
	}
}
