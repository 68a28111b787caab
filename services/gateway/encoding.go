package gateway

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/remit-gateway/remit/api"
)

// maxZstdWindow is the most that RFC 9659 lets a sender use.
const maxZstdWindow = 8 << 20

// decompress makes a compressed request read as a plain one of unknown length, so that each route's limit holds for what
// comes out. The caller closes the new body.
func (x *exchange) decompress() error {
	var plain io.ReadCloser
	var err error
	switch strings.ToLower(strings.Join(x.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
		return nil
	case "gzip", "x-gzip":
		plain, err = gzip.NewReader(x.Body)
	case "deflate":
		plain, err = zlib.NewReader(x.Body)
	case "zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(x.Body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)); err == nil {
			plain = decoder.IOReadCloser()
		}
	default:
		return api.CodeMalformed.Problemf("the Content-Encoding must be gzip, deflate or zstd")
	}
	if err != nil {
		return api.CodeMalformed.Problemf("the body is not compressed as its Content-Encoding says")
	}
	x.Request = x.WithContext(x.Context()) // a copy, since the server goes on using its own
	x.Body, x.ContentLength = plain, -1
	return nil
}
