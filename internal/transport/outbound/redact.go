package outbound

import "bytes"

const (
	// Redacted stands in place of a credential.
	Redacted = "[redacted]"
	// ShortestSecret keeps a placeholder key, such as local servers take, from being cut out of ordinary text.
	ShortestSecret = 8
)

// Redact cuts a credential out of what its holder has answered. It copies only if it must.
func Redact[Text ~string | ~[]byte](text Text, secret string) Text {
	if len(secret) < ShortestSecret || !bytes.Contains([]byte(text), []byte(secret)) {
		return text
	}
	return Text(bytes.ReplaceAll([]byte(text), []byte(secret), []byte(Redacted)))
}
