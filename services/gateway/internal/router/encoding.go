package router

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/remit-gateway/remit/api"
)

const (
	// maxZstdWindow is the largest window that RFC 9659 lets a sender use.
	maxZstdWindow = 8 << 20
	// zstdMemory and flateMemory estimate a decoder's own memory, without its output.
	zstdMemory  = maxZstdWindow + 2<<20
	flateMemory = 64 << 10
)

// decoder decompresses one Content-Encoding.
type decoder struct {
	memory int
	open   func(io.Reader) (io.ReadCloser, error)
}

var decoders = map[string]*decoder{
	"gzip":    {flateMemory, openGzip},
	"x-gzip":  {flateMemory, openGzip},
	"deflate": {flateMemory, zlib.NewReader},
	"zstd":    {zstdMemory, openZstd},
}

// decoderFor returns the decoder for a request's body, or nil if the body is not compressed.
func decoderFor(header http.Header) (*decoder, error) {
	encoding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ","))
	found := decoders[encoding]
	if found == nil && encoding != "" && encoding != "identity" {
		return nil, api.CodeMalformed.Problemf("the Content-Encoding must be gzip, deflate or zstd")
	}
	return found, nil
}

func openGzip(body io.Reader) (io.ReadCloser, error) { return gzip.NewReader(body) }

func openZstd(body io.Reader) (io.ReadCloser, error) {
	reader, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return reader.IOReadCloser(), nil
}
