package yamledit

// Line returns a value as YAML on one line, however long that is.
func Line(value any) (string, error) {
	node, err := nodeOf(value)
	if err != nil {
		return "", err
	}
	return inline(node, false), nil
}

// AppendLine is Append for an entry that is written on one line, however long that is.
func (e *Editor) AppendLine(section string, entry any) error {
	if err := e.Append(section, entry, ""); err != nil {
		return err
	}
	entries := lookUp(e.root, section).Content
	e.unbroken[entries[len(entries)-1]] = true
	return nil
}
