package web

import (
	"io"
	"net/http"
	"time"
)

// A peer must keep up MinBytesPerSecond while Remit waits for it. It may fall behind by MaxReadLag when it sends, and by
// MaxWriteLag when it receives.
const (
	MinBytesPerSecond = 16 << 10
	MaxReadLag        = 30 * time.Second
	MaxWriteLag       = time.Minute

	writeBytes = 64 << 10
)

// pace gives the deadline of each read or write. Only the time within them counts, so a peer is not blamed for Remit's own waits.
type pace struct {
	maxLag, lag time.Duration
	setDeadline func(time.Time) error
}

func (p *pace) move(transfer func([]byte) (int, error), data []byte) (int, error) {
	began := time.Now()
	_ = p.setDeadline(began.Add(p.maxLag - p.lag)) // it fails only on a connection that has closed
	n, err := transfer(data)
	p.lag = max(p.lag+time.Since(began)-time.Duration(n)*time.Second/MinBytesPerSecond, 0)
	return n, err
}

// PaceReader returns a reader that fails once its sender is too slow. It leaves the last deadline set.
func PaceReader(source io.Reader, setDeadline func(time.Time) error) io.Reader {
	return &pacedReader{source: source, pace: pace{maxLag: MaxReadLag, setDeadline: setDeadline}}
}

type pacedReader struct {
	source io.Reader
	pace   pace
	err    error
}

// Read sets no deadline after the end. By then net/http reads on to notice a client that leaves, and a time-out would cancel the request.
func (r *pacedReader) Read(into []byte) (n int, err error) {
	if r.err == nil {
		n, r.err = r.pace.move(r.source.Read, into)
	}
	return n, r.err
}

// pacedWriter fails once its reader is too slow. It has no deadline between writes, at which HTTP/2 would reset a stream that is only quiet.
type pacedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
	pace    pace
}

func (w *pacedWriter) Write(data []byte) (written int, err error) {
	defer w.rest()
	for {
		n, err := w.pace.move(w.ResponseWriter.Write, data[written:min(written+writeBytes, len(data))])
		written += n
		if err != nil || written == len(data) {
			return written, err
		}
	}
}

func (w *pacedWriter) FlushError() error {
	defer w.rest()
	_, err := w.pace.move(func([]byte) (int, error) { return 0, w.control.Flush() }, nil)
	return err
}

func (w *pacedWriter) Flush() { _ = w.FlushError() }

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) rest() { _ = w.control.SetWriteDeadline(time.Time{}) }

// paced times out the slow senders and readers of a handler.
func paced(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		if r.ContentLength != 0 {
			r = r.WithContext(r.Context()) // a copy, since the server goes on using its own
			r.Body = struct {
				io.Reader
				io.Closer
			}{PaceReader(r.Body, control.SetReadDeadline), r.Body}
		}
		handler.ServeHTTP(&pacedWriter{w, control, pace{maxLag: MaxWriteLag, setDeadline: control.SetWriteDeadline}}, r)
		_ = control.SetWriteDeadline(time.Now().Add(MaxWriteLag)) // for what the server still has in its buffer
	})
}
