package gateway

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// maxZstdWindow is the most that RFC 9659 lets a sender use.
const maxZstdWindow = 8 << 20

// decoder is a kind of decompression, and the memory that it takes beside its output.
type decoder struct {
	memory int
	open   func(io.Reader) (io.ReadCloser, error)
}

var (
	gzipDecoder = &decoder{64 << 10, func(body io.Reader) (io.ReadCloser, error) { return gzip.NewReader(body) }}
	decoders    = map[string]*decoder{"gzip": gzipDecoder, "x-gzip": gzipDecoder, "deflate": {64 << 10, zlib.NewReader}, "zstd": {maxZstdWindow + 2<<20, openZstd}}
)

func openZstd(body io.Reader) (io.ReadCloser, error) {
	reader, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return reader.IOReadCloser(), nil
}

// chooseDecoder leaves x.decoder nil for a body that is not compressed.
func (x *exchange) chooseDecoder() error {
	encoding := strings.ToLower(strings.Join(x.Header.Values("Content-Encoding"), ","))
	x.decoder = decoders[encoding]
	if x.decoder == nil && encoding != "" && encoding != "identity" {
		return api.CodeMalformed.Problemf("the Content-Encoding must be gzip, deflate or zstd")
	}
	return nil
}

// openBody returns the body as it was before any compression, so that the limit holds for what comes out. It first claims the decoder's
// memory and the caller's buffer, together so that no request holds one while it waits for the other, and returns their sum.
func (x *exchange) openBody(limit int64, buffer int) (plain io.ReadCloser, claimed int, err error) {
	if x.ContentLength > limit {
		return nil, 0, errTooLarge(limit)
	}
	plain, claimed = x.Body, buffer
	if x.decoder != nil {
		claimed += x.decoder.memory
	}
	if err := x.claim.Grow(x.Context(), fair.Reading, claimed); err != nil {
		return nil, 0, err
	}
	if x.decoder != nil {
		if plain, err = x.decoder.open(x.Body); err != nil {
			return nil, 0, api.CodeMalformed.Problemf("the body is not compressed as its Content-Encoding says")
		}
	} else {
		plain = io.NopCloser(plain) // closing the server's own would wait for the rest of it
	}
	return http.MaxBytesReader(x.w, plain, limit), claimed, nil
}
