package httpapi

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// maxFileNameBytes limits the name of one of a policy's files.
//
//remit:limit Policies | bytes | The name of a policy's file
const maxFileNameBytes = 4096

// splitPolicy returns the files in a body of the type multipart/form-data. A body of any other type is one file.
func splitPolicy(contentType string, body []byte) (commands.PolicyText, error) {
	media, parameters, _ := mime.ParseMediaType(contentType)
	if media != "multipart/form-data" {
		return commands.PolicyText{Source: body}, nil
	}
	files, err := readParts(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]))
	if err != nil {
		return commands.PolicyText{}, err
	}
	// The reader takes a body that ends within a part's header for a complete one, which would leave files out.
	if !bytes.Contains(body, []byte("--"+parameters["boundary"]+"--")) {
		return commands.PolicyText{}, api.CodeInvalid.Problemf("the multipart body lacks its closing boundary, so it may have been cut short")
	}
	if len(files) == 0 {
		return commands.PolicyText{}, api.CodeInvalid.Problemf("the multipart body has no file")
	}
	return commands.PolicyText{Files: files}, nil
}

func readParts(parts *multipart.Reader) (files []api.PolicyFile, err error) {
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		var content []byte
		if err == nil {
			content, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, api.CodeInvalid.Problemf("the multipart body cannot be read: %.200v", err)
		}
		// Part.FileName would drop the folders, which tell files of the same name apart. The name is never used as a path.
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		name := strings.ToValidUTF8(disposition["filename"], "?")
		switch {
		case name == "" || len(name) > maxFileNameBytes:
			return nil, api.CodeInvalid.Problemf(
				"part %d needs a filename of up to %d bytes; with curl, write -F file=@policy.yaml", len(files)+1, maxFileNameBytes)
		case len(files) == policyfile.MaxFiles:
			return nil, api.CodeTooLarge.Problemf("a policy may have %d files", policyfile.MaxFiles)
		}
		files = append(files, api.PolicyFile{Name: name, Content: content})
	}
}
