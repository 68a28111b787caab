package policyfile

import (
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

const (
	// A tool is written as a merge only if it has at most maxOwnFields beside its id, and takes at least minSharedBytes
	// from the other. Tools that have less in common are alike by chance, and a change to one should not reach the other.
	maxOwnFields   = 4
	minSharedBytes = 100
	// maxMergeChain is the most merges that a reader must follow to find a field.
	maxMergeChain = 3
	// maxBases is how many of the latest distinct tools each tool is compared with.
	maxBases = 64
)

// writtenTool is a tool's entry that later ones may merge in.
type writtenTool struct {
	id string
	// values has the text of each field, including those that are merged in.
	values map[string]string
	merges int
}

// appendTools writes the tools, and with merge set writes those that resemble an earlier one as a merge of it. A
// server's tools are never merged, because they share through its defaults and are replaced one by one.
func appendTools(editor *yamledit.Editor, document *policy.Document, merge bool) error {
	groups := document.ToolGroups()
	merger := toolMerger{editor: editor}
	for i := range document.Tools {
		group, _ := groups.Of(&document.Tools[i])
		entry, err := ToolEntry(document.Tools[i], group)
		if err != nil {
			return err
		}
		if merge && group == nil {
			err = merger.append(document.Tools[i].ToolID, entry)
		} else {
			err = editor.Append("tools", entry, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// toolMerger appends each tool as a merge of the earlier one that leaves the least to write.
type toolMerger struct {
	editor *yamledit.Editor
	bases  []*writtenTool
}

func (m *toolMerger) append(id string, entry yamledit.Fields) error {
	values, err := fieldTexts(entry)
	if err != nil {
		return err
	}
	tool := &writtenTool{id: id, values: values}
	var best *writtenTool
	most := minSharedBytes - 1
	for _, base := range m.bases[max(len(m.bases)-maxBases, 0):] {
		if shared := tool.bytesSharedWith(base); shared > most {
			best, most = base, shared
		}
	}
	if best == nil {
		m.bases = append(m.bases, tool)
		return m.editor.Append("tools", entry, "")
	}
	own := slices.DeleteFunc(entry, func(field yamledit.Field) bool { return best.values[field.Name] == values[field.Name] })
	tool.merges = best.merges + 1
	if len(own) > 1 && tool.merges < maxMergeChain {
		m.bases = append(m.bases, tool)
	}
	return m.editor.AppendLike(yamledit.ByID("tools", "tool_id", best.id), own)
}

// bytesSharedWith returns how much text a merge of a base would save. It returns 0 if the tools differ in too many
// fields, or if the base has a field that the tool lacks, which a merge cannot take away.
func (t *writtenTool) bytesSharedWith(base *writtenTool) (shared int) {
	own := len(t.values) - 1
	for name, value := range base.values {
		switch t.values[name] {
		case "":
			return 0
		case value:
			shared += len(name) + len(": ") + len(value) + len(", ")
			own--
		}
	}
	if own > maxOwnFields {
		return 0
	}
	return shared
}

// fieldTexts returns the text of each field's value, which is never "".
func fieldTexts(entry yamledit.Fields) (map[string]string, error) {
	texts := map[string]string{}
	for _, field := range entry {
		text, err := yamledit.Line(field.Value)
		if err != nil {
			return nil, err
		}
		texts[field.Name] = text
	}
	return texts, nil
}
