// Package config declares a process's settings (settings.go) and loads them. A value comes from a flag, or else from a
// REMIT_* variable, the settings file or the default, in that order. Package cli loads the settings, and passes them to
// package app.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

const (
	variablePrefix = "REMIT"
	// fileFlag is the flag that names the settings file. Its variable is REMIT_CONFIG.
	fileFlag = "config"
	// settingAnnotation marks the flags that AddFlags has added.
	settingAnnotation = "setting"
)

// AddFlags adds --config, and a flag for each setting.
func AddFlags(flags *pflag.FlagSet) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.SortFlags = false
	own.String(fileFlag, "", "settings file, in YAML, TOML or JSON (default settings.yaml in the data folder)")
	for _, setting := range new(Settings).declarations() {
		// Values other than switches are taken as text, so that Load parses them in one way wherever they come from.
		if _, isSwitch := setting.field.(*bool); isSwitch {
			own.Bool(setting.Flag(), setting.Default == "true", setting.Help)
		} else {
			own.String(setting.Flag(), setting.Default, setting.Help)
		}
	}
	own.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{settingAnnotation: nil} })
	flags.SortFlags = false
	flags.AddFlagSet(own)
}

// IsSettingFlag reports whether AddFlags added a flag.
func IsSettingFlag(flag *pflag.Flag) bool {
	_, ok := flag.Annotations[settingAnnotation]
	return ok
}

// Load reads the settings, after the flags of AddFlags have been parsed. Its error lists every setting that is invalid
// or unknown.
func Load(flags *pflag.FlagSet) (*Settings, error) { return load(flags, false) }

// LoadToEdit reads the settings that `remit up` would have with no flag but --config, whose value may be "". The
// settings file need not exist yet.
func LoadToEdit(file string) (*Settings, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	if file != "" {
		if err := flags.Set(fileFlag, file); err != nil {
			return nil, err
		}
	}
	return load(flags, true)
}

func load(flags *pflag.FlagSet, fileMayBeMissing bool) (*Settings, error) {
	values := viper.New()
	values.SetEnvPrefix(variablePrefix)
	values.AutomaticEnv()
	for _, name := range settingNames() {
		if err := values.BindPFlag(name, flags.Lookup(Setting{Name: name}.Flag())); err != nil {
			return nil, err
		}
	}
	if err := values.BindPFlag(fileFlag, flags.Lookup(fileFlag)); err != nil {
		return nil, err
	}
	settings := &Settings{fileIsNamed: values.GetString(fileFlag) != "", commandsFromFile: !values.IsSet(commandsSetting)}
	var err error
	settings.File, err = readFile(values, fileMayBeMissing)
	if err != nil {
		return nil, err
	}

	var errs []error
	for _, setting := range settings.declarations() {
		if err := parseInto(setting.field, values.Get(setting.Name)); err != nil {
			errs = append(errs, fmt.Errorf("the setting %s %w", setting.Name, err))
		}
	}
	errs = append(errs, checkNames(values))
	settings.Keys = cmp.Or(settings.Keys, filepath.Join(settings.Data, "keys"))
	settings.RootKeyFile = cmp.Or(settings.RootKeyFile, filepath.Join(settings.Data, "admin.key"))
	return settings, errors.Join(errs...)
}

func settingNames() (names []string) {
	for _, setting := range new(Settings).declarations() {
		names = append(names, setting.Name)
	}
	return names
}

// checkNames returns an error for each value that is not a setting.
func checkNames(values *viper.Viper) error {
	names := settingNames()
	var errs []error
	for _, name := range values.AllKeys() {
		if name != fileFlag && !slices.Contains(names, name) {
			errs = append(errs, fmt.Errorf("%s is not a setting; the settings are %s", name, strings.Join(names, ", ")))
		}
	}
	return errors.Join(errs...)
}

// parseInto parses a value, and stores it in the field of Settings that the pointer names. Its error completes a
// sentence that starts with the setting's name.
func parseInto(field, value any) (err error) {
	text := fmt.Sprint(value)
	switch field := field.(type) {
	case *string:
		*field = text
	case *time.Duration:
		*field, err = policy.ParseDuration(text)
	case *bool:
		*field, err = strconv.ParseBool(text)
		if err != nil {
			return errors.New("must be true or false")
		}
	case *int:
		*field, err = strconv.Atoi(text)
		if err != nil || *field < 1 {
			return errors.New("must be a whole number above zero")
		}
	case *[]mcpclient.Command:
		*field, err = parseMCPCommands(value)
	default:
		return fmt.Errorf("is declared with the unsupported type %T", field)
	}
	return err
}

// parseMCPCommands parses mcp_commands. The value is a list if it comes from the settings file, and YAML or JSON text if
// it comes from a flag or a variable.
func parseMCPCommands(value any) ([]mcpclient.Command, error) {
	if text, isText := value.(string); isText {
		var parsed any
		if yaml.Unmarshal([]byte(text), &parsed) != nil {
			return nil, errors.New("is not valid YAML or JSON")
		}
		value = parsed
	}
	var commands []mcpclient.Command
	encoded, err := json.Marshal(value)
	if err == nil {
		err = strictjson.Decode(encoded, &commands)
	}
	if err != nil {
		return nil, fmt.Errorf("must be a list of servers: %w", err)
	}
	// Once it is decoded, "sandbox:" with no value looks the same as no sandbox key, so the encoded form is searched.
	if bytes.Contains(encoded, []byte(`"sandbox":null`)) {
		return nil, errors.New("has an empty sandbox; write none, or {} for one with no paths, or leave it out for the default one")
	}
	seen := map[string]bool{}
	for i, command := range commands {
		if err := command.Check(); err != nil {
			return nil, fmt.Errorf("has an entry, number %d, that %w", i+1, err)
		}
		if seen[command.ServerID] {
			return nil, fmt.Errorf("lists %s twice", command.ServerID)
		}
		seen[command.ServerID] = true
	}
	return commands, nil
}
