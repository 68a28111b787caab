package outbound

import "bytes"

const (
	// Redacted stands in place of a credential.
	Redacted = "[redacted]"
	// MinSecretLength is the length below which a credential is not redacted. Local servers take short placeholder
	// keys, which would also match ordinary text.
	MinSecretLength = 8
)

// Redact removes a credential from a server's answer. It copies the text only if the credential is in it.
func Redact[Text ~string | ~[]byte](text Text, secret string) Text {
	if len(secret) < MinSecretLength || !bytes.Contains([]byte(text), []byte(secret)) {
		return text
	}
	return Text(bytes.ReplaceAll([]byte(text), []byte(secret), []byte(Redacted)))
}
