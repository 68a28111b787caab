package config

import "errors"

// Defaults returns the settings that have a default, whatever the environment says. The others are zero.
func Defaults() (*Settings, error) {
	settings := new(Settings)
	var errs []error
	for _, setting := range settings.declarations() {
		if setting.Default != "" {
			errs = append(errs, parseInto(setting.field, setting.Default))
		}
	}
	return settings, errors.Join(errs...)
}
