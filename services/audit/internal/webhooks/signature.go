package webhooks

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// sign returns the value of the Webhook-Signature header.
func sign(secret, id, timestamp string, body []byte) (string, error) {
	key, err := signingKey(secret)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)), nil
}

// CheckSecret returns an error if nothing can be signed with a secret. The error does not quote it.
func CheckSecret(secret string) error {
	_, err := signingKey(secret)
	return err
}

// signingKey decodes a secret as the Standard Webhooks libraries do: as base64, with an optional whsec_ prefix and
// optional padding. Any other text is used as the key itself, which those libraries call a raw secret.
func signingKey(secret string) ([]byte, error) {
	encoded, hasPrefix := strings.CutPrefix(secret, "whsec_")
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	switch {
	case err == nil && len(key) > 0:
		return key, nil
	case hasPrefix:
		return nil, errors.New("its secret starts with whsec_, and the rest is not base64")
	default:
		return []byte(secret), nil
	}
}
