package policyadd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

// maxAttempts limits how often the entries are added to the policy in force while others keep changing it.
const maxAttempts = 3

// Check returns an error if the user's policy would be invalid with the entries. It changes nothing.
func (t *Target) Check(entries *policy.Document) error {
	_, _, err := t.edit(entries)
	return err
}

// Add adds the entries in a document's lists to the file, and then to the policy in force. Each of the two gets only the
// entries whose ids it lacks, and a default approval policy if it needs one. The tools' entries are written without what
// their servers supply. If Add returns an error it has changed nothing; a failure to apply is in the Result.
func (t *Target) Add(ctx context.Context, entries *policy.Document) (*Result, error) {
	content, added, err := t.edit(entries)
	if err != nil {
		return nil, err
	}
	result := &Result{File: t.Path, DryRun: t.options.DryRun, Added: added}
	result.describe(t, entries)
	if len(added) == 0 {
		return result, nil
	}
	if !t.options.DryRun {
		if err := t.write(content); err != nil {
			return nil, err
		}
	}
	switch {
	case t.options.NoApply:
		result.NotApplied = "--no-apply was given"
	case t.Remit == nil:
		result.NotApplied = fmt.Sprintf("Remit cannot be reached at %s (%v)", cmdutil.URL(), t.unreachable)
	default:
		result.Applied, result.refusal = t.apply(ctx, entries)
		if result.refusal != nil {
			result.NotApplied = result.refusal.Error()
		}
	}
	return result, nil
}

// edit returns the file's content with the entries, and the entries that are new to it.
func (t *Target) edit(entries *policy.Document) (content []byte, added []Entry, err error) {
	content, err = withVersion(t.onDisk, len(t.others) > 0)
	if err == nil {
		content, added, err = t.withEntries(content, t.File, entries)
	}
	if err == nil {
		_, err = t.check(content)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the entries cannot be added to %s: %w", t.Path, err)
	}
	return content, added, nil
}

// write replaces the file, unless someone has changed it since it was read. An import can take minutes.
func (t *Target) write(content []byte) error {
	now, err := readIfPresent(t.Path)
	if err != nil {
		return err
	}
	if !bytes.Equal(now, t.onDisk) {
		return fmt.Errorf("%s has changed during the import, and was left as it is; import again", t.Path)
	}
	if err := os.MkdirAll(filepath.Dir(t.Path), 0o750); err != nil {
		return err
	}
	return cmdutil.WriteFile(t.Path, content, 0o644)
}

func (t *Target) apply(ctx context.Context, entries *policy.Document) (*api.Applied, error) {
	for attempt := 1; ; attempt++ {
		content, _, err := t.withEntries(t.applied.Policy, t.InForce, entries)
		if err != nil {
			return nil, err
		}
		options := client.ApplyOptions{DryRun: t.options.DryRun, IfVersion: &t.applied.RegistryVersion}
		applied, err := t.Remit.ApplyPolicy(ctx, content, options)
		problem, refused := errors.AsType[*api.Problem](err)
		if !refused || problem.Code != api.CodePolicyChanged || attempt == maxAttempts {
			return applied, err
		}
		if err := t.readInForce(ctx); err != nil {
			return nil, err
		}
	}
}

// withVersion gives a new or blank file the field version, which one of a policy's files must have.
func withVersion(source []byte, hasOtherFiles bool) ([]byte, error) {
	editor, err := yamledit.Open(source)
	if err != nil || editor.HasSection("version") || (hasOtherFiles && len(source) > 0) {
		return source, nil //nolint:nilerr // the policy's own reader reports a fault better
	}
	if err := editor.SetSection("version", 1); err != nil {
		return nil, err
	}
	return editor.Bytes()
}

// withEntries adds to a policy's text the entries that the policy lacks.
func (t *Target) withEntries(source []byte, existing, entries *policy.Document) (content []byte, added []Entry, err error) {
	complete := *entries
	if NeedsDefaultApproval(existing, entries.Tools) {
		approver := t.options.approverName()
		complete.Approvers = []policy.Approver{{User: approver}}
		complete.ApprovalPolicies = []policy.ApprovalPolicy{{Name: policy.DefaultApprovalPolicy, Approvers: []string{approver}}}
	}
	present, err := entriesOf(existing, nil)
	if err != nil {
		return nil, nil, err
	}
	// A server that the policy has already is the one that the tools take their fields from.
	groups := entries.ToolGroups()
	for key, group := range existing.ToolGroups() {
		groups[key] = group
	}
	wanted, err := entriesOf(&complete, groups)
	if err != nil {
		return nil, nil, err
	}
	isPresent := map[[2]string]bool{}
	for _, entry := range present {
		isPresent[[2]string{entry.Section, entry.ID}] = true
	}
	added = slices.DeleteFunc(wanted, func(entry Entry) bool { return isPresent[[2]string{entry.Section, entry.ID}] })

	editor, err := yamledit.Open(source)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range added {
		if err := editor.AppendLine(entry.Section, entry.Fields); err != nil {
			return nil, nil, err
		}
	}
	content, err = editor.Bytes()
	return content, added, err
}

// NeedsDefaultApproval reports whether some tools use the default approval policy, and a policy has none.
func NeedsDefaultApproval(document *policy.Document, tools []policy.Tool) bool {
	isDefault := func(approval policy.ApprovalPolicy) bool { return approval.Name == policy.DefaultApprovalPolicy }
	usesDefault := func(tool policy.Tool) bool { return tool.ApprovalPolicyName() == policy.DefaultApprovalPolicy }
	return !slices.ContainsFunc(document.ApprovalPolicies, isDefault) && slices.ContainsFunc(tools, usesDefault)
}

// entriesOf returns the entries of all a document's lists. The first field of an entry is its id.
func entriesOf(document *policy.Document, groups policy.ToolGroups) (entries []Entry, err error) {
	sections, err := yamledit.FieldsOf(document)
	if err != nil {
		return nil, err
	}
	for _, section := range sections {
		var items []jsontext.Value
		if encoded, err := json.Marshal(section.Value); err != nil || json.Unmarshal(encoded, &items) != nil {
			continue // The section is not a list.
		}
		for i, item := range items {
			fields, err := yamledit.FieldsOf(item)
			if section.Name == "tools" {
				group, _ := groups.Of(&document.Tools[i])
				fields, err = policyfile.ToolEntry(document.Tools[i], group)
			}
			if err != nil {
				return nil, err
			}
			entry := Entry{Section: section.Name, Fields: fields}
			if encoded, err := json.Marshal(fields[0].Value); err == nil {
				_ = json.Unmarshal(encoded, &entry.ID) // An id that is not text matches no other.
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}
