package spending

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// mappingFlags has the flags with which an import names the columns of a table.
type mappingFlags struct {
	pairs            []string
	loadFrom, saveTo string
}

func addMappingFlags(command *cobra.Command) *mappingFlags {
	m := new(mappingFlags)
	flags := command.Flags()
	flags.StringArrayVar(&m.pairs, "map", nil, "what a column or a value means, as `FIELD=TITLE`, such as amount=Betrag; can be repeated")
	flags.StringVar(&m.loadFrom, "mapping", "", "`FILE` with a saved mapping, which --map can override")
	flags.StringVar(&m.saveTo, "save-mapping", "", "`FILE` to save the mapping in, with --decimal, --dates and --encoding, if it works")
	return m
}

// load sets the mapping of an import.
func (m *mappingFlags) load(options *client.ImportOptions) error {
	options.Mapping = api.Mapping{}
	if m.loadFrom != "" {
		saved, err := os.ReadFile(m.loadFrom)
		if err != nil {
			return err
		}
		options.Mapping, err = api.ParseMapping(bytes.TrimPrefix(saved, []byte("\ufeff")))
		if err != nil {
			return fmt.Errorf("%s: %w", m.loadFrom, err)
		}
	}
	given := api.Mapping{}
	for _, pair := range m.pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return fmt.Errorf("--map %q must be FIELD=TITLE, such as amount=Betrag", pair)
		}
		given[key] = append(given[key], value)
	}
	maps.Copy(options.Mapping, given)
	return nil
}

// save writes the mapping to a file if that was asked for, with the options that describe how the table is written.
func (m *mappingFlags) save(options client.ImportOptions) error {
	if m.saveTo == "" {
		return nil
	}
	mapping := maps.Clone(options.Mapping)
	for key, value := range map[string]string{"decimal": options.Decimal, "dates": options.Dates, "encoding": options.Encoding} {
		if value != "" {
			mapping[key] = []string{value}
		}
	}
	text, err := json.Marshal(mapping, json.Deterministic(true), jsontext.WithIndent("  "))
	if err == nil {
		err = cmdutil.WriteFile(m.saveTo, append(text, '\n'), 0o644)
	}
	if err != nil {
		return fmt.Errorf("the file was accepted, but its mapping could not be saved: %w", err)
	}
	return nil
}
