package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/web"
)

func errTooLarge(limit int64) error {
	return api.CodeTooLarge.Problemf("the body is larger than %d MiB", limit>>20)
}

// body reads the request's body once there is memory for it, and returns it once there is memory to work on it.
// The estimate of that includes the body itself.
func (x *exchange) body(limit int64, estimate func(body []byte) int) ([]byte, error) {
	read := x.readSized
	if x.ContentLength < 0 || x.decoder != nil {
		read = x.readUnsized
	}
	body, claimed, err := read(limit)
	if err != nil {
		return nil, err
	}
	return body, x.claim.Grow(x.Context(), fair.Working, estimate(body)-claimed)
}

func (x *exchange) readSized(limit int64) (body []byte, claimed int, err error) {
	source, claimed, err := x.openBody(limit, int(x.ContentLength))
	if err != nil {
		return nil, 0, err
	}
	body = make([]byte, x.ContentLength)
	if _, err := io.ReadFull(source, body); err != nil {
		return nil, 0, unreadBody(err, limit)
	}
	return body, claimed, nil
}

// readUnsized reads a body that is chunked or compressed. Past MaxBodyBytes it claims for the largest at once, so that half-read bodies
// do not wait for each other. Each byte counts twice, since the pieces that are read are then joined.
func (x *exchange) readUnsized(limit int64) (body []byte, claimed int, err error) {
	source, claimed, err := x.openBody(limit, 2*MaxBodyBytes)
	if err != nil {
		return nil, 0, err
	}
	defer source.Close()
	body, err = io.ReadAll(io.LimitReader(source, MaxBodyBytes+1))
	if err == nil && len(body) > MaxBodyBytes {
		if err := x.claim.Grow(x.Context(), fair.Working, 2*int(limit)); err != nil {
			return nil, 0, err
		}
		claimed += 2 * int(limit)
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), source))
	}
	if err != nil {
		return nil, 0, unreadBody(err, limit)
	}
	return body, claimed, nil
}

func unreadBody(err error, limit int64) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errTooLarge(limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return api.CodeMalformed.Problemf("the body came too slowly; send at least %d KiB a second", web.MinBytesPerSecond>>10)
	}
	return api.CodeMalformed.Problemf("the body could not be read to its end")
}
