package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/secrets/secretfile"
)

func putFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// refresh does what two rounds of secretfile.Watch do.
func refresh(files []secretfile.Refresher) {
	for _, file := range slices.Concat(files, files) {
		file.Refresh()
	}
}

func loadWith(t *testing.T, variables map[string]string) *Settings {
	t.Helper()
	t.Setenv("REMIT_DATA", t.TempDir())
	for name, value := range variables {
		t.Setenv(name, value)
	}
	settings, err := LoadToEdit("")
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestNoCredentialsNameLeadsToAPathOrToAnothersFile(t *testing.T) {
	folder := t.TempDir()
	secrets, err := loadWith(t, map[string]string{
		"REMIT_SECRET_CRM_FILE":       putFile(t, folder+"/crm", "of crm\n"),
		"REMIT_SECRET_CRM__ACME_FILE": putFile(t, folder+"/acme", "of acme"),
		"REMIT_SECRET_KEY_FILE_FILE":  putFile(t, folder+"/key-file", "of key-file"),
		"REMIT_SECRET_CRM__FILE":      "of the tenant file",
		"REMIT_SECRET_FILE":           " of the credential file ",
	}).LoadSecrets()
	if err != nil {
		t.Fatal(err)
	}
	for variable, want := range map[string]string{
		"CRM": "of crm", "CRM__ACME": "of acme", "KEY_FILE": "of key-file", "CRM__FILE": "of the tenant file", "FILE": "of the credential file",
		"CRM_FILE": "", "CRM__ACME_FILE": "", "KEY": "", "KEY_FILE_FILE": "", "CRM__GLOBEX": "",
	} {
		variable = "REMIT_SECRET_" + variable
		if got, isListed := secrets.Getenv(variable), slices.Contains(secrets.Variables(), variable); got != want || isListed != (want != "") {
			t.Errorf("%s is %q, and listed: %t; want %q", variable, got, isListed, want)
		}
	}
}

func TestEachUnusableSecretIsReportedWithoutItsValue(t *testing.T) {
	good := putFile(t, t.TempDir()+"/good", "canary")
	_, err := loadWith(t, map[string]string{
		"REMIT_SECRET_CRM": "canary", "REMIT_SECRET_CRM_FILE": good,
		"REMIT_SECRET_OLD_FILE": "canary-that-is-no-path",
		"REMIT_SLACK_BOT_TOKEN": "canary", "REMIT_SLACK_BOT_TOKEN_FILE": good,
		"REMIT_CLICKHOUSE_DSN_FILE": putFile(t, t.TempDir()+"/empty", "\n"),
	}).LoadSecrets()
	for _, want := range []string{
		"REMIT_SECRET_CRM and REMIT_SECRET_CRM_FILE are both set", "read REMIT_SECRET_OLD_FILE: no such file", "REMIT_SECRET_OLD_FILE_FILE",
		"slack_bot_token and slack_bot_token_file are both set", "read clickhouse_dsn_file: the file is empty",
	} {
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "canary") {
			t.Errorf("got %q; want %q, and no secret", text, want)
		}
	}
}

func TestASecretSettingFollowsItsFile(t *testing.T) {
	path := putFile(t, t.TempDir()+"/secret", "first\n")
	settings := loadWith(t, map[string]string{"REMIT_OIDC_CLIENT_SECRET_FILE": path, "REMIT_SLACK_BOT_TOKEN": "fixed"})
	secrets, err := settings.LoadSecrets()
	if err != nil {
		t.Fatal(err)
	}
	current := secrets.Setting(&settings.OIDCClientSecret)
	putFile(t, path, "second")
	refresh(secrets.Files())
	if got := []string{settings.OIDCClientSecret, current(), secrets.Setting(&settings.SlackBotToken)()}; fmt.Sprint(got) != "[first second fixed]" {
		t.Errorf("got %v", got)
	}
}

func TestSecretFilesArePrivateWithTheFoldersThatAreOnlyForThem(t *testing.T) {
	root := t.TempDir()
	putFile(t, root+"/project/main.go", "")
	putFile(t, root+"/volume/..data/ca.crt", "")
	private := loadWith(t, map[string]string{
		"REMIT_SECRET_A_FILE":        putFile(t, root+"/project/a", "a"),
		"REMIT_SECRET_B_FILE":        putFile(t, root+"/secrets/b", "b"),
		"REMIT_SLACK_BOT_TOKEN_FILE": putFile(t, root+"/secrets/slack", "c"),
		"REMIT_TLS_KEY":              putFile(t, root+"/volume/tls.key", "d"),
	}).PrivatePaths()
	private = slices.DeleteFunc(private, func(path string) bool { return !strings.HasPrefix(path, root+"/") })
	if want := []string{root + "/secrets", root + "/volume", root + "/project/a"}; !slices.Equal(private, want) {
		t.Errorf("got %v; want %v", private, want)
	}
}

func TestTheCloudsCredentialsArePrivate(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	putFile(t, home+"/.aws/credentials", "a")
	private := loadWith(t, map[string]string{"HOME": home, "GOOGLE_APPLICATION_CREDENTIALS": putFile(t, elsewhere+"/key.json", "g")}).PrivatePaths()
	if !slices.Contains(private, home+"/.aws") || !slices.Contains(private, elsewhere+"/key.json") {
		t.Errorf("got %v", private)
	}
}
