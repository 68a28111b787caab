package secretfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestReadReturnsTheSecretOrSaysWhyNot(t *testing.T) {
	folder := t.TempDir()
	file := func(name, text string) string { return write(t, filepath.Join(folder, name), text) }
	must(t, syscall.Mkfifo(folder+"/pipe", 0o600))
	for path, want := range map[string]string{
		file("newline", "s3cret\n"):                           "s3cret",
		file("windows", "\uFEFF s3cret\r\n\r\n"):              "s3cret",
		file("lines", "one\ntwo\n"):                           "one\ntwo",
		file("largest", strings.Repeat("x", MaxSecretBytes)):  strings.Repeat("x", MaxSecretBytes),
		file("large", strings.Repeat("x", MaxSecretBytes+1)):  "error: the file is larger than 64 KiB",
		file("huge", strings.Repeat("x", maxFileBytes+1)):     "error: the file is larger than 4 MiB",
		file("blank", " \n"):                                  "error: the file is empty",
		file("utf16", "s\x003\x00"):                           "error: the file is not text in UTF-8",
		file("latin1", "s\xe9cret"):                           "error: the file is not text in UTF-8",
		filepath.Join(folder, "sk-pasted-in-place-of-a-path"): "error: no such file or directory",
		folder:           "error: it is not a regular file",
		folder + "/pipe": "error: it is not a regular file",
	} {
		got, err := Read(path)
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != want {
			t.Errorf("%s: got %.80q; want %.80q", filepath.Base(path), got, want)
		}
	}
}

func TestLookupTakesAVariableOrItsFileButNotBoth(t *testing.T) {
	const variable = "SECRETFILE_TEST"
	check := func(want string, wantSet bool) {
		t.Helper()
		got, isSet, err := Lookup(variable)
		if err != nil {
			got = err.Error()
		}
		if got != want || isSet != wantSet {
			t.Errorf("got %q, %t; want %q, %t", got, isSet, want, wantSet)
		}
	}
	check("", false)
	t.Setenv(variable+"_FILE", "")
	check("", true)
	t.Setenv(variable+"_FILE", t.TempDir()+"/missing")
	check("read SECRETFILE_TEST_FILE: no such file or directory", true)
	t.Setenv(variable+"_FILE", write(t, t.TempDir()+"/key", "filed\n"))
	check("filed", true)
	t.Setenv(variable, "given")
	check("SECRETFILE_TEST and SECRETFILE_TEST_FILE are both set; remove one", true)
	t.Setenv(variable+"_FILE", "")
	check("given", true)
}

func TestAValueTakesUpOnlyAChangeThatIsCompleteAndValid(t *testing.T) {
	path := write(t, t.TempDir()+"/secret", "first")
	value, err := LoadSecret("the secret", path)
	must(t, err)
	for _, step := range []struct {
		name   string
		change func()
		want   string
	}{
		{"half written", func() { write(t, path, "sec") }, "first"},
		{"written", func() { write(t, path, "second") }, "first"},
		{"unchanged since", func() {}, "second"},
		{"emptied", func() { write(t, path, "") }, "second"},
		{"still empty", func() {}, "second"},
		{"removed", func() { must(t, os.Remove(path)) }, "second"},
		{"still missing", func() {}, "second"},
		{"back as it began", func() { write(t, path, "first") }, "second"},
		{"unchanged again", func() {}, "first"},
	} {
		step.change()
		value.Refresh()
		if got := value.Get(); got != step.want {
			t.Errorf("%s: got %q; want %q", step.name, got, step.want)
		}
	}
}

func TestAValueFollowsKubernetesSwappingAVolumesLink(t *testing.T) {
	volume := t.TempDir()
	write(t, volume+"/..1/crm", "first")
	must(t, os.Symlink("..1", volume+"/..data"), os.Symlink("..data/crm", volume+"/crm"))
	value, err := LoadSecret("crm", volume+"/crm")
	must(t, err)

	write(t, volume+"/..2/crm", "second")
	must(t, os.Symlink("..2", volume+"/..tmp"), os.Rename(volume+"/..tmp", volume+"/..data"), os.RemoveAll(volume+"/..1"))
	value.Refresh()
	value.Refresh()
	if got := value.Get(); got != "second" {
		t.Errorf("got %q", got)
	}
}
