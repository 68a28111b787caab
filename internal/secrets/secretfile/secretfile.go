// Package secretfile reads secrets and certificates from files that an operator or an orchestrator writes, and follows
// their changes. secretfile.go reads a file once, and value.go keeps its last good content in memory.
//
// No error quotes a file's content or its path, because a secret is easily pasted where its path belongs.
package secretfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxSecretBytes limits the file of one secret.
	//remit:limit Requests | bytes | The file of a secret | Remit does not start, or keeps the last good secret
	MaxSecretBytes = 64 << 10
	// maxFileBytes limits any file. It allows for a bundle of all public certificate authorities.
	maxFileBytes = 4 << 20
)

// Read returns the secret in a file, without the white space around it.
func Read(path string) (string, error) {
	content, err := readFile(path)
	if err != nil {
		return "", err
	}
	return parseSecret(content)
}

// Lookup returns the secret in a variable, or in the file that the variable with the suffix _FILE names. isSet reports
// whether either is present, even if it is empty. It is an error if both have a value.
func Lookup(variable string) (secret string, isSet bool, err error) {
	secret, hasSecret := os.LookupEnv(variable)
	secret = strings.TrimSpace(secret)
	path, hasPath := os.LookupEnv(variable + "_FILE")
	switch {
	case path == "":
		return secret, hasSecret || hasPath, nil
	case secret != "":
		return "", true, fmt.Errorf("%s and %[1]s_FILE are both set; remove one", variable)
	}
	secret, err = Read(path)
	if err != nil {
		return "", true, fmt.Errorf("read %s_FILE: %w", variable, err)
	}
	return secret, true, nil
}

// readFile follows symbolic links anew each time, which is how Kubernetes replaces a volume's files.
func readFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a pipe would otherwise wait for its writer
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, withoutPath(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileBytes>>20)
	}
	return content, withoutPath(err)
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// parseSecret keeps line breaks inside a secret, such as a key in PEM that a stdio server is given.
func parseSecret(content []byte) (string, error) {
	const byteOrderMark = "\uFEFF"
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), byteOrderMark))
	isControl := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	switch {
	case len(content) > MaxSecretBytes:
		return "", fmt.Errorf("the file is larger than %d KiB", MaxSecretBytes>>10)
	case secret == "":
		return "", errors.New("the file is empty")
	case !utf8.Valid(content) || bytes.ContainsFunc(content, isControl):
		return "", errors.New("the file is not text in UTF-8")
	}
	return secret, nil
}
