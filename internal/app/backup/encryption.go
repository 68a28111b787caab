package backup

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"
)

// ageMagic is how every binary age file begins.
const ageMagic = "age-encryption.org/"

// ParseRecipients parses age and SSH public keys. Its errors never quote a key, because it may be a private key that
// was given by mistake.
func ParseRecipients(keys []string) (recipients []age.Recipient, err error) {
	for i, key := range keys {
		parsed, err := parseRecipient(strings.TrimSpace(key))
		if err != nil {
			return nil, fmt.Errorf("recipient %d is not a public key of age (age1...) or of SSH (ssh-ed25519 or ssh-rsa)", i+1)
		}
		recipients = append(recipients, parsed...)
	}
	return recipients, nil
}

func parseRecipient(key string) ([]age.Recipient, error) {
	if strings.HasPrefix(key, "ssh-") && !strings.Contains(key, "\n") {
		recipient, err := agessh.ParseRecipient(key)
		return []age.Recipient{recipient}, err
	}
	return age.ParseRecipients(strings.NewReader(key))
}

// spaceAtLineEnd matches the white space that pasting a key often leaves at the ends of lines, and that age refuses.
var spaceAtLineEnd = regexp.MustCompile(`[ \t]*(\r\n?|\n|\z)`)

// ReadIdentities reads private keys from files. Each file holds age keys, or one SSH key without a passphrase.
func ReadIdentities(paths []string) (identities []age.Identity, err error) {
	for _, path := range paths {
		content, err := readKey(path)
		if err != nil {
			return nil, err
		}
		if identity, err := agessh.ParseIdentity(content); err == nil {
			identities = append(identities, identity)
			continue
		}
		parsed, err := age.ParseIdentities(bytes.NewReader(spaceAtLineEnd.ReplaceAll(content, []byte("\n"))))
		if err != nil {
			return nil, fmt.Errorf("%s holds neither a private key of age nor one of SSH without a passphrase; "+
				"with any other, run `age --decrypt` first", path)
		}
		identities = append(identities, parsed...)
	}
	return identities, nil
}

// Encrypt calls write with a writer that encrypts to the recipients, or with the plain writer if there are none. If
// write fails, the last encrypted chunk is left out, so that age reports the file as truncated.
func Encrypt(to io.Writer, recipients []age.Recipient, write func(io.Writer) error) error {
	if len(recipients) == 0 {
		return write(to)
	}
	encrypted, err := age.Encrypt(to, recipients...)
	if err != nil {
		return err
	}
	if err := write(encrypted); err != nil {
		return err
	}
	return encrypted.Close()
}

// openArchive opens the file as a ZIP archive. An encrypted file is decrypted as it is read, with no temporary copy, so
// that the keys in it do not reach the disk before they are restored.
func openArchive(file *os.File, identities []age.Identity) (*zip.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	start := make([]byte, len(armor.Header))
	if _, err := file.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var content io.ReaderAt = file
	size := info.Size()
	encrypted := bytes.HasPrefix(start, []byte(ageMagic))
	switch {
	case string(start) == armor.Header:
		return nil, fmt.Errorf("%s is in age's text form; run `age --decrypt` first", file.Name())
	case encrypted && len(identities) == 0:
		return nil, fmt.Errorf("%s is encrypted; give the file of its private key with --identity", file.Name())
	case encrypted:
		content, size, err = age.DecryptReaderAt(file, size, identities...)
	}
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, fmt.Errorf("%s is encrypted to none of the identities given", file.Name())
	}
	var archive *zip.Reader
	if err == nil {
		archive, err = zip.NewReader(content, size)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a backup, or is damaged or cut short: %w", file.Name(), err)
	}
	return archive, nil
}
