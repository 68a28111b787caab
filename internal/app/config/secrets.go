package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/secrets/secretfile"
)

// Secrets gives the current value of each credential and secret setting, whether that comes from a file or not. It is
// safe for concurrent use, and reads files only when those of Files are refreshed.
type Secrets struct {
	// credentials is keyed by a credential's variable, without _FILE.
	credentials map[string]*secretfile.Value[string]
	// settings is keyed by the address of a field of Settings.
	settings map[*string]*secretfile.Value[string]
}

// LoadSecrets reads every secret that is given as a file, and fills in the fields of the secret settings. Its error
// lists each file that cannot be used.
func (s *Settings) LoadSecrets() (*Secrets, error) {
	loaded := &Secrets{credentials: map[string]*secretfile.Value[string]{}, settings: map[*string]*secretfile.Value[string]{}}
	var errs []error
	files := credentialFiles()
	for _, variable := range slices.Sorted(maps.Keys(files)) {
		errs = append(errs, loaded.addCredential(variable, files[variable]))
	}
	for _, setting := range s.declarations() {
		if field, isText := setting.field.(*string); isText && setting.file != nil && *setting.file != "" {
			errs = append(errs, loaded.addSetting(setting.Name, field, *setting.file))
		}
	}
	return loaded, errors.Join(errs...)
}

func (s *Secrets) addCredential(variable, path string) error {
	if credentialInEnvironment(variable) != "" {
		return fmt.Errorf("%s and %[1]s_FILE are both set; remove one", variable)
	}
	value, err := secretfile.LoadSecret(variable+"_FILE", path)
	if err != nil {
		return fmt.Errorf("%w; a variable that ends in _FILE holds a path, so a credential or a tenant whose own name ends in "+
			"-file needs its secret in a file, with the path in %s_FILE_FILE", err, variable)
	}
	s.credentials[variable] = value
	return nil
}

func (s *Secrets) addSetting(name string, field *string, path string) error {
	if *field != "" {
		return fmt.Errorf("the settings %s and %[1]s_file are both set; remove one", name)
	}
	value, err := secretfile.LoadSecret(name+"_file", path)
	if err != nil {
		return err
	}
	s.settings[field] = value
	*field = value.Get()
	return nil
}

// Getenv returns the credential that a variable stands for, or "". It never returns the path of a credential's file.
func (s *Secrets) Getenv(variable string) string {
	if value := s.credentials[variable]; value != nil {
		return value.Get()
	}
	return credentialInEnvironment(variable)
}

// Variables returns the variables of all credentials that have a value.
func (s *Secrets) Variables() []string {
	names := slices.Collect(maps.Keys(s.credentials))
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, policy.SecretPrefix) && credentialInEnvironment(name) != "" {
			names = append(names, name)
		}
	}
	return names
}

// Setting returns a function that gives the current value of a secret setting, such as &settings.SlackBotToken. The field
// itself keeps the value that it had at the start.
func (s *Secrets) Setting(field *string) func() string {
	if value := s.settings[field]; value != nil {
		return value.Get
	}
	return func() string { return *field }
}

// Files returns the secrets that can change, for secretfile.Watch.
func (s *Secrets) Files() (files []secretfile.Refresher) {
	for _, value := range s.credentials {
		files = append(files, value)
	}
	for _, value := range s.settings {
		files = append(files, value)
	}
	return files
}

// credentialInEnvironment reads a variable without the white space that often surrounds a pasted secret.
func credentialInEnvironment(variable string) string {
	if policy.NamesSecretFile(variable) {
		return ""
	}
	return strings.TrimSpace(os.Getenv(variable))
}

// credentialFiles maps the variable of each credential that is given as a file to that file's path.
func credentialFiles() map[string]string {
	files := map[string]string{}
	for _, entry := range os.Environ() {
		name, path, _ := strings.Cut(entry, "=")
		if policy.NamesSecretFile(name) && path != "" {
			files[strings.TrimSuffix(name, "_FILE")] = path
		}
	}
	return files
}

// SecretFiles lists the paths of all credentials and secret settings that are given as files.
func (s *Settings) SecretFiles() []string {
	paths := slices.Sorted(maps.Values(credentialFiles()))
	for _, setting := range s.declarations() {
		if setting.file != nil && *setting.file != "" {
			paths = append(paths, *setting.file)
		}
	}
	return paths
}

// withFileSettings adds, after each secret setting, the setting that names its file.
func withFileSettings(sections []Section) []Section {
	for i, section := range sections {
		sections[i].Settings = nil
		for _, setting := range section.Settings {
			sections[i].Settings = append(sections[i].Settings, setting)
			if setting.file != nil {
				sections[i].Settings = append(sections[i].Settings, Setting{
					Name: setting.Name + "_file", field: setting.file,
					Help:    "file that holds the value of " + setting.Name,
					Details: "See [secrets in files](operating.md#secrets-in-files).",
				})
			}
		}
	}
	return sections
}
