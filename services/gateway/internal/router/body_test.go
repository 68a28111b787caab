package router

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

func compress[Writer io.WriteCloser](newWriter func(io.Writer) Writer, plain []byte) []byte {
	var compressed bytes.Buffer
	writer := newWriter(&compressed)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	return compressed.Bytes()
}

func TestABodyIsLimitedAfterDecompression(t *testing.T) {
	const limit = 2 * edge.MaxBodyBytes
	readers := map[string]func(*Exchange) ([]byte, error){
		"ReadBody": func(x *Exchange) ([]byte, error) {
			return x.ReadBody(limit, func(body []byte) int { return len(body) })
		},
		"SpoolBody": func(x *Exchange) ([]byte, error) {
			file, size, err := x.SpoolBody(limit)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			return io.ReadAll(io.NewSectionReader(file, 0, size))
		},
	}
	newZstd := func(w io.Writer) *zstd.Encoder { return testbed.Must(zstd.NewWriter(w)) }
	small, full, over := []byte("hello"), bytes.Repeat([]byte("a"), limit), bytes.Repeat([]byte("a"), limit+1)
	gzipped := compress(gzip.NewWriter, small)

	for _, test := range []struct {
		name, encoding string
		chunked        bool
		sent, want     []byte
		wantCode       api.Code
	}{
		{name: "plain", sent: small, want: small},
		{name: "identity", encoding: "identity", sent: small, want: small},
		{name: "at the limit", sent: full, want: full},
		{name: "over the limit", sent: over, wantCode: api.CodeTooLarge},
		{name: "chunked, at the limit", chunked: true, sent: full, want: full},
		{name: "chunked, over the limit", chunked: true, sent: over, wantCode: api.CodeTooLarge},
		{name: "gzip", encoding: "GZIP", sent: gzipped, want: small},
		{name: "deflate", encoding: "deflate", sent: compress(zlib.NewWriter, small), want: small},
		{name: "zstd", encoding: "zstd", sent: compress(newZstd, full), want: full},
		{name: "gzip that expands past the limit", encoding: "gzip", sent: compress(gzip.NewWriter, over), wantCode: api.CodeTooLarge},
		{name: "gzip that is cut short", encoding: "gzip", sent: gzipped[:len(gzipped)-4], wantCode: api.CodeMalformed},
		{name: "not what it says", encoding: "gzip", sent: small, wantCode: api.CodeMalformed},
		{name: "an unknown encoding", encoding: "br", sent: small, wantCode: api.CodeMalformed},
		{name: "two encodings", encoding: "gzip,gzip", sent: gzipped, wantCode: api.CodeMalformed},
	} {
		for readerName, read := range readers {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/body", bytes.NewReader(test.sent))
			request.Header.Set("Authorization", "Bearer "+goodSecret)
			request.Header.Set("Content-Encoding", test.encoding)
			if test.chunked {
				request.ContentLength = -1
			}
			var got []byte
			var gotCode api.Code
			serve(t, []Route{{
				Pattern:      "POST /body",
				WriteProblem: func(_ http.ResponseWriter, _ *http.Request, problem *api.Problem) { gotCode = problem.Code },
				Handler: Handler{Serve: func(x *Exchange) (err error) {
					got, err = read(x)
					return err
				}},
			}}, request)
			if gotCode != test.wantCode || !bytes.Equal(got, test.want) {
				t.Errorf("%s, %s: got %d bytes and the code %q", test.name, readerName, len(got), gotCode)
			}
		}
	}
}
