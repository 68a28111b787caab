package router

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/web"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// ReadJSON reads a body of up to edge.MaxBodyBytes, and decodes it strictly.
func ReadJSON[Input any](x *Exchange) (input Input, err error) {
	body, err := x.ReadBody(edge.MaxBodyBytes, arguments.Memory)
	if err != nil {
		return input, err
	}
	err = strictjson.Decode(body, &input)
	return input, err
}

// ReadBody returns the request's body, which may have up to limit bytes after decompression. It waits for memory
// twice: for the bytes before it reads them, and then for what estimate says that handling them takes. The estimate
// includes the body itself.
func (x *Exchange) ReadBody(limit int64, estimate func(body []byte) int) ([]byte, error) {
	read := x.readKnownLength
	if x.ContentLength < 0 || x.decoder != nil {
		read = x.readUnknownLength
	}
	body, claimed, err := read(limit)
	if err != nil {
		return nil, err
	}
	return body, x.Claim.Grow(x.Context(), fair.Working, estimate(body)-claimed)
}

func (x *Exchange) readKnownLength(limit int64) (body []byte, claimed int, err error) {
	source, claimed, err := x.openBody(limit, int(x.ContentLength))
	if err != nil {
		return nil, 0, err
	}
	body = make([]byte, x.ContentLength)
	if _, err := io.ReadFull(source, body); err != nil {
		return nil, 0, readProblem(err, limit)
	}
	return body, claimed, nil
}

// readUnknownLength reads a body that is chunked or compressed. It first claims memory for an ordinary body. If the
// body is larger, it claims for the full limit in one step, so that half-read bodies do not wait for each other's
// memory. Each byte counts twice, because the pieces that are read are then joined.
func (x *Exchange) readUnknownLength(limit int64) (body []byte, claimed int, err error) {
	source, claimed, err := x.openBody(limit, 2*edge.MaxBodyBytes)
	if err != nil {
		return nil, 0, err
	}
	defer source.Close()
	body, err = io.ReadAll(io.LimitReader(source, edge.MaxBodyBytes+1))
	if err == nil && len(body) > edge.MaxBodyBytes {
		if err := x.Claim.Grow(x.Context(), fair.Working, 2*int(limit)); err != nil {
			return nil, 0, err
		}
		claimed += 2 * int(limit)
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), source))
	}
	if err != nil {
		return nil, 0, readProblem(err, limit)
	}
	return body, claimed, nil
}

// SpoolBody copies a body that is too large for memory into a temporary file. The file is unlinked at once, so it
// disappears when the caller closes it.
func (x *Exchange) SpoolBody(limit int64) (file *os.File, size int64, err error) {
	source, claimed, err := x.openBody(limit, 0)
	if err != nil {
		return nil, 0, err
	}
	defer x.Claim.Add(-claimed)
	defer source.Close()

	file, err = os.CreateTemp("", "remit-import-")
	if err != nil {
		return nil, 0, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	size, err = io.Copy(file, source)
	if err != nil {
		_ = file.Close()
		if _, isDiskError := errors.AsType[*os.PathError](err); isDiskError {
			return nil, 0, err
		}
		return nil, 0, readProblem(err, limit)
	}
	return file, size, nil
}

// openBody returns a reader of the decompressed body, so that the limit applies to the bytes that come out. It first
// claims the memory of the decoder and of the caller's buffer, and returns their sum. The two are claimed in one step,
// so that no request keeps one while it waits for the other.
func (x *Exchange) openBody(limit int64, bufferSize int) (body io.ReadCloser, claimed int, err error) {
	if x.ContentLength > limit {
		return nil, 0, edge.BodyTooLarge(limit)
	}
	claimed = bufferSize
	if x.decoder != nil {
		claimed += x.decoder.memory
	}
	if err := x.Claim.Grow(x.Context(), fair.Reading, claimed); err != nil {
		return nil, 0, err
	}
	if x.decoder == nil {
		body = io.NopCloser(x.Body) // closing the server's own reader would wait for the rest of the body
	} else {
		body, err = x.decoder.open(x.Body)
	}
	if err != nil {
		return nil, 0, api.CodeMalformed.Problemf("the body is not compressed as its Content-Encoding says")
	}
	return http.MaxBytesReader(x.Writer, body, limit), claimed, nil
}

// readProblem turns an error from reading a body into the problem that its sender gets.
func readProblem(err error, limit int64) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return edge.BodyTooLarge(limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return api.CodeMalformed.Problemf("the body came too slowly; send at least %d KiB a second", web.MinBytesPerSecond>>10)
	}
	return api.CodeMalformed.Problemf("the body could not be read to its end")
}
