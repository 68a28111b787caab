package console

func revokeKey(v *visit) (string, error) {
	_, err := v.remit.RevokeKey(v.Context(), v.typed("key_id"))
	return link("keys", "done", "revoked"), err
}
