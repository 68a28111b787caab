package policyfile

import (
	"reflect"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

func appendModels(editor *yamledit.Editor, models []policy.Model) error {
	for i := range models {
		entry, err := modelEntry(&models[i])
		if err != nil {
			return err
		}
		if err := editor.Append("models", entry, ""); err != nil {
			return err
		}
	}
	return nil
}

// modelEntry returns a model's shortest entry. If the price table can supply the rest, that has a catalog and only the
// fields that differ from the table's.
func modelEntry(model *policy.Model) (yamledit.Fields, error) {
	whole, err := yamledit.FieldsOf(model)
	if err != nil {
		return nil, err
	}
	shortest := whole
	for _, listed := range pricetable.BuiltIn().Models {
		if listed.UpstreamModel != model.UpstreamModel || listed.API != model.API {
			continue
		}
		entry, err := differences(whole, &listed)
		if err != nil {
			return nil, err
		}
		if len(entry) < len(shortest) && resolvesTo(entry, whole) {
			shortest = entry
		}
	}
	return shortest, nil
}

// differences returns a listed model's catalog, followed by those of a model's fields that the listed one does not have
// with the same value.
func differences(model yamledit.Fields, listed *policy.Model) (yamledit.Fields, error) {
	supplied, err := yamledit.FieldsOf(listed)
	entry := yamledit.Fields{{Name: "catalog", Value: listed.Catalog}}
	for _, field := range model {
		isSame := func(other yamledit.Field) bool { return reflect.DeepEqual(field, other) }
		// The table never supplies a credential to a policy.
		if field.Name == "credential" || !slices.ContainsFunc(supplied, isSame) {
			entry = append(entry, field)
		}
	}
	return entry, err
}

// resolvesTo reports whether an entry with a catalog is read as exactly a model, and without a warning. It is not if
// the table adds something that the model lacks, such as a cache price.
func resolvesTo(entry, model yamledit.Fields) bool {
	line, err := yamledit.Line(entry)
	if err != nil {
		return false
	}
	node, invalid := parse([]byte(line))
	if invalid != nil {
		return false
	}
	found := &findings{sources: &sources{lines: map[fieldPath]int{}}}
	at := fieldPath("models").item(0)
	var read policy.Model
	(&decoder{findings: found, bytesLeft: minExpandedBytes}).decode(reflect.ValueOf(&read).Elem(), node, at, 1)
	resolver{errs: found, warnings: found}.resolve(at, &read)
	resolved, err := yamledit.FieldsOf(read)
	return err == nil && len(found.list) == 0 && reflect.DeepEqual(resolved, model)
}
