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

// write gives each piece of the data a deadline of its own.
func (p *pace) write(to io.Writer, data []byte) (written int, err error) {
	for {
		n, err := p.move(to.Write, data[written:min(written+writeBytes, len(data))])
		written += n
		if err != nil || written == len(data) {
			return written, err
		}
	}
}

// pacedStream is the answer to a request over HTTP/2, whose reader can hold up one stream while its connection goes on.
// It has no deadline between writes, since that would reset a stream which is only quiet.
type pacedStream struct {
	http.ResponseWriter
	control *http.ResponseController
	pace    pace
}

func (w *pacedStream) Write(data []byte) (int, error) {
	defer w.rest()
	return w.pace.write(w.ResponseWriter, data)
}

func (w *pacedStream) FlushError() error {
	defer w.rest()
	_, err := w.pace.move(func([]byte) (int, error) { return 0, w.control.Flush() }, nil)
	return err
}

func (w *pacedStream) Flush() { _ = w.FlushError() }

func (w *pacedStream) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedStream) rest() { _ = w.control.SetWriteDeadline(time.Time{}) }

// paced times out a handler's slow senders, and its slow readers over HTTP/2. Other readers are timed out by their connection.
func paced(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > MinBytesPerSecond { // the server's ReadTimeout is enough for a smaller body
			r = r.WithContext(r.Context()) // a copy, since the server goes on using its own
			r.Body = struct {
				io.Reader
				io.Closer
			}{PaceReader(r.Body, http.NewResponseController(w).SetReadDeadline), r.Body}
		}
		if r.ProtoMajor == 1 {
			handler.ServeHTTP(w, r)
			return
		}
		control := http.NewResponseController(w)
		handler.ServeHTTP(&pacedStream{w, control, pace{maxLag: MaxWriteLag, setDeadline: control.SetWriteDeadline}}, r)
		_ = control.SetWriteDeadline(time.Now().Add(MaxWriteLag)) // for what the server still has in its buffer
	})
}
