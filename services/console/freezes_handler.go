package console

func loadFreezes(r *request) (any, error) { return r.api.Freezes(r.ctx, r.listPage()) }

// submitFreeze lifts the freeze whose button was pressed, or else sets a new one.
func submitFreeze(r *request) (next string, err error) {
	if freezeID := r.Posted("lift"); freezeID != "" {
		_, err = r.api.Unfreeze(r.ctx, freezeID)
		return link("freezes", "done", "lifted"), err
	}
	freeze, err := readFreeze(r.input)
	if err != nil {
		return "", err
	}
	_, err = r.api.Freeze(r.ctx, freeze)
	return link("freezes", "done", "frozen"), err
}
