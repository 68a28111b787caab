package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/internal/app/config"
)

const settingsIntro = `Settings configure a Remit process: its ports, its files and the servers that it uses. What agents may do is in
[the policy](policy.md) instead.

Each setting is a flag, a variable, and a key of the settings file. If it is given more than once, the flag wins over the
variable, and the variable over the file. Name that file, in YAML, TOML or JSON, with ` + "`--config` or `REMIT_CONFIG`" + `.
Otherwise it is ` + "`settings.yaml`" + ` in the data folder, if that exists. A backup does not include it.
Give secrets as variables or in the file, because other users of the machine can see a flag. Each secret can
also be [in a file of its own](operating.md#secrets-in-files), which Remit reads again when it changes.

A duration has a unit, as in 90s, 15m, 1h30m or 30d. A number must be a whole number above zero.
`

func settingsPage() string {
	page := new(strings.Builder)
	fmt.Fprintf(page, "%s# Settings\n\n%s", generatedNote, settingsIntro)
	for _, section := range config.Sections() {
		fmt.Fprintf(page, "\n## %s\n\n", section.Title)
		if section.Intro != "" {
			fmt.Fprintf(page, "%s\n\n", section.Intro)
		}
		page.WriteString("| Setting, flag and variable | Default | Meaning |\n|---|---|---|\n")
		for _, setting := range section.Settings {
			names := code(setting.Name) + "<br>" + code("--"+setting.Flag()) + "<br>" + code(setting.Variable())
			defaultValue := cmp.Or(code(setting.Default), setting.IfUnset, "none")
			meaning := strings.ToUpper(setting.Help[:1]) + markdown(setting.Help[1:]) + ". " + setting.Details
			page.WriteString(tableRow(names, defaultValue, strings.TrimSpace(meaning)))
		}
	}
	return page.String()
}
