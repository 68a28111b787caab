package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

// unusedSignature starts the comments on what went unused. Each suggestion replaces those of the last. Its other
// comments are written once, with the entry or the scope that they give the evidence for.
const unusedSignature = "unused"

// openFile is one of a policy's files while it is edited.
type openFile struct {
	name string
	*yamledit.Editor
}

// fileSet is the files of a policy while a suggestion's edits are made in them.
type fileSet struct {
	files     []openFile
	suggested *policy.Policy
	// grantedTo has, for each new scope, the first role that gets it.
	grantedTo map[string]string
	// rewritten has the role and the field of each list that has been written out whole, with all its new items.
	rewritten map[[2]string]bool
}

// EditFiles makes a suggestion's edits in the files of the policy that it is for, and returns all the files. Each edit
// goes into the file that has the entry which it belongs with. The result has been read, and is a valid policy.
func EditFiles(files []api.PolicyFile, suggestion *api.Suggestion) ([]api.PolicyFile, error) {
	if suggestion.Calls == 0 {
		return files, nil
	}
	opened, err := openAll(files)
	if err != nil {
		return nil, err
	}
	return editAll(opened, suggestion)
}

// NewFile writes the policy that a suggestion is for as a new file, with the suggestion's edits.
func NewFile(base *policy.Document, suggestion *api.Suggestion) ([]byte, error) {
	editor, err := policyfile.NewEditor(base)
	if err != nil {
		return nil, err
	}
	files, err := editAll([]openFile{{"the suggested policy", editor}}, suggestion)
	if err != nil {
		return nil, err
	}
	return files[0].Content, nil
}

// editAll edits the files twice, because an editor signs either all of its comments or none.
func editAll(opened []openFile, suggestion *api.Suggestion) ([]api.PolicyFile, error) {
	suggested, err := policy.Load(suggestion.Policy)
	if err != nil {
		return nil, err
	}
	set := &fileSet{files: opened, suggested: suggested, grantedTo: map[string]string{}, rewritten: map[[2]string]bool{}}
	for _, edit := range slices.Backward(suggestion.Edits) {
		if granted := scopeOf(edit); granted != "" {
			set.grantedTo[granted] = edit.Name
		}
	}
	if err := set.change(suggestion.Edits); err != nil {
		return nil, err
	}
	files, err := set.contents()
	if err != nil {
		return nil, err
	}

	set.files, err = openAll(files)
	if err != nil {
		return nil, err
	}
	if err := set.markUnused(suggestion.Edits); err != nil {
		return nil, err
	}
	files, err = set.contents()
	if err != nil {
		return nil, err
	}
	if _, err := policyfile.ReadFiles(files); err != nil {
		return nil, fmt.Errorf("the edited policy would not be valid, so nothing was changed: %w", err)
	}
	return files, nil
}

// scopeOf returns the scope that an edit adds to a role, or "".
func scopeOf(edit api.PolicyEdit) (granted string) {
	if edit.Field == "scopes" {
		_ = json.Unmarshal(edit.Value, &granted) // a scope is a string
	}
	return granted
}

func openAll(files []api.PolicyFile) (opened []openFile, err error) {
	for _, file := range files {
		editor, err := yamledit.Open(file.Content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		opened = append(opened, openFile{file.Name, editor})
	}
	return opened, nil
}

func (s *fileSet) contents() (files []api.PolicyFile, err error) {
	for _, file := range s.files {
		content, err := file.Bytes()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.name, err)
		}
		files = append(files, api.PolicyFile{Name: file.name, Content: content})
	}
	return files, nil
}

func (s *fileSet) change(edits []api.PolicyEdit) error {
	for _, edit := range edits {
		var file openFile
		var err error
		switch edit.Action {
		case api.EditAdd:
			file, err = s.add(edit)
		case api.EditAppend:
			file, err = s.appendToRole(edit)
		case api.EditReplace:
			file, err = s.replaceCondition(edit)
		case api.EditRemove:
			file, err = s.endObserving(edit.Name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
	}
	return nil
}

func (s *fileSet) markUnused(edits []api.PolicyEdit) error {
	for _, file := range s.files {
		file.Sign(unusedSignature)
		file.RemoveComments()
	}
	for _, edit := range edits {
		if edit.Action != api.EditComment {
			continue
		}
		role := roleEntry(edit.Name)
		file := s.fileFor(edit.Section, role)
		if err := file.Comment(role, preview.Line(edit.Comment)); err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
	}
	return nil
}

func roleEntry(name string) yamledit.Entry { return yamledit.ByID("roles", "name", name) }

// fileFor returns the first file that has one of the entries, which are tried in order. Failing that, it returns the
// first that has the section, or else the very first.
func (s *fileSet) fileFor(section string, entries ...yamledit.Entry) openFile {
	for _, entry := range entries {
		if at := slices.IndexFunc(s.files, func(file openFile) bool { return file.Has(entry) }); at >= 0 {
			return s.files[at]
		}
	}
	return s.files[max(slices.IndexFunc(s.files, func(file openFile) bool { return file.HasSection(section) }), 0)]
}

// add puts a tool beside its server or else its role, and a limit beside its role.
func (s *fileSet) add(edit api.PolicyEdit) (file openFile, err error) {
	var entry any = edit.Value
	file = s.fileFor(edit.Section)
	switch edit.Section {
	case "tools":
		tool := s.suggested.Tools[edit.Name].Tool
		server := yamledit.ByID("mcp_servers", "server_id", tool.MCPServer)
		file = s.fileFor(edit.Section, server, roleEntry(s.grantedTo[scope.ToolPrefix+edit.Name]))
		group, _ := s.suggested.Document.ToolGroups().Of(tool)
		entry, err = policyfile.ToolEntry(*tool, group)
	case "limits":
		limit := s.suggested.Counters[edit.Name].Limit
		file = s.fileFor(edit.Section, roleEntry(limit.Match.Role))
		entry = limit
	}
	if err != nil {
		return file, err
	}
	return file, file.Append(edit.Section, entry, preview.Line(edit.Comment))
}

func (s *fileSet) appendToRole(edit api.PolicyEdit) (openFile, error) {
	role := roleEntry(edit.Name)
	file := s.fileFor(edit.Section, role)
	comment := edit.Comment
	if granted := scopeOf(edit); granted != "" {
		comment = granted + ": " + comment // a list on one line has all its comments above that line
	}
	list := [2]string{edit.Name, edit.Field}
	if s.rewritten[list] {
		return file, file.Comment(role, preview.Line(comment))
	}
	err := file.AppendTo(role, edit.Field, edit.Value, preview.Line(comment))
	if err == nil {
		return file, nil
	}
	// If the role takes the list from another entry through an alias, it gets a list of its own.
	var whole any = s.suggested.Roles[edit.Name].Scopes
	if edit.Field == "conditions" {
		whole = s.suggested.Roles[edit.Name].Conditions
	}
	if file.Set(role, edit.Field, whole) != nil {
		return file, err
	}
	s.rewritten[list] = true
	return file, file.Comment(role, preview.Line(comment))
}

// replaceCondition changes one of a role's conditions in place, so that the comments on the others stay.
func (s *fileSet) replaceCondition(edit api.PolicyEdit) (openFile, error) {
	role := roleEntry(edit.Name)
	file := s.fileFor(edit.Section, role)
	list := [2]string{edit.Name, edit.Field}
	if s.rewritten[list] {
		return file, nil
	}
	conditions := s.suggested.Roles[edit.Name].Conditions
	err := file.SetInItem(role, edit.Field, *edit.Index, conditions[*edit.Index])
	if err == nil {
		return file, nil
	}
	// As in appendToRole, a role that shares its list gets one of its own.
	if file.Set(role, edit.Field, conditions) != nil {
		return file, err
	}
	s.rewritten[list] = true
	return file, nil
}

// endObserving removes an entry under observe, and the section if the suggestion leaves no entry at all.
func (s *fileSet) endObserving(name string) (openFile, error) {
	tenant, role, _ := strings.Cut(name, "/")
	entry := yamledit.ByID("observe", "tenant", tenant).And("role", role)
	file := s.fileFor("observe", entry)
	if len(s.suggested.Document.Observe) == 0 {
		return file, file.RemoveSection("observe")
	}
	return file, file.Remove(entry)
}
