package policyfile

import (
	"reflect"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

// Format returns a document as YAML that reads back as the same policy. Short entries take one line. A tool's entry
// leaves out what its server or a similar tool supplies, and a model's what the price table does.
func Format(document *policy.Document) ([]byte, error) {
	editor, err := NewEditor(document)
	if err != nil {
		return nil, err
	}
	return editor.Bytes()
}

// NewEditor returns an editor for a new file that has a document. The file is laid out as by Format, once it has been
// edited. Only tools share fields through anchors, so every other entry can be changed.
func NewEditor(document *policy.Document) (*yamledit.Editor, error) {
	editor, err := layOut(document, true)
	if err != nil {
		return nil, err
	}
	text, err := editor.Bytes()
	if err != nil {
		return nil, err
	}
	// Merges can make a file so short that it passes the limit on how far aliases may expand it.
	if _, err := Read(text); err != nil {
		return layOut(document, false)
	}
	return editor, nil
}

func layOut(document *policy.Document, mergeTools bool) (*yamledit.Editor, error) {
	sections, err := yamledit.FieldsOf(document)
	if err != nil {
		return nil, err
	}
	editor, err := yamledit.Open(nil)
	if err != nil {
		return nil, err
	}
	for _, section := range sections {
		switch section.Name {
		case "tools":
			err = appendTools(editor, document, mergeTools)
		case "models":
			err = appendModels(editor, document.Models)
		default:
			err = editor.SetSection(section.Name, section.Value)
		}
		if err != nil {
			return nil, err
		}
	}
	return editor, nil
}

// ToolEntry returns a tool's entry for package yamledit, without the fields that are empty or that its group would
// supply. The group may be nil; MCPServer.ToolGroup gives a server's.
func ToolEntry(tool policy.Tool, group *policy.ToolGroup) (yamledit.Fields, error) {
	if group != nil {
		tool = withoutInherited(tool, group)
	}
	fields, err := yamledit.FieldsOf(tool)
	shape := shapeOf(reflect.TypeFor[policy.Tool]())
	isEmpty := func(field yamledit.Field) bool {
		return reflect.ValueOf(tool).FieldByIndex(shape.fields[field.Name].Index).IsZero()
	}
	return slices.DeleteFunc(fields, isEmpty), err
}

// withoutInherited clears each field of a tool that its group would fill in again with the same value.
func withoutInherited(tool policy.Tool, group *policy.ToolGroup) policy.Tool {
	shape := shapeOf(reflect.TypeFor[policy.Tool]())
	for _, name := range slices.Concat(inheritable, shapeOf(reflect.TypeFor[policy.ToolDefaults]()).names) {
		field := func(of *policy.Tool) reflect.Value {
			return reflect.ValueOf(of).Elem().FieldByIndex(shape.fields[name].Index)
		}
		shorter := tool
		field(&shorter).SetZero()
		completed := shorter
		group.Complete(&completed)
		if reflect.DeepEqual(field(&completed).Interface(), field(&tool).Interface()) {
			tool = shorter
		}
	}
	return tool
}
