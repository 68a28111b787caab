package web

import (
	"io"
	"net/http"
	"time"
)

// A peer must transfer at least MinBytesPerSecond while Remit waits for it. It may fall behind that rate by MaxReadLag
// when it sends, and by MaxWriteLag when it receives.
const (
	MinBytesPerSecond = 16 << 10
	MaxReadLag        = 30 * time.Second
	MaxWriteLag       = time.Minute

	writeBytes = 64 << 10
)

// pace sets the deadline of each read or write. Only time spent inside those calls counts, so a peer is not timed out
// because Remit itself was slow.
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

// Read sets no deadline after the body has ended. net/http then keeps reading to notice a client that leaves, and a
// timeout there would cancel the request.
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

// pacedStream times out the reader of one HTTP/2 stream, which can stall while the connection goes on. It clears the
// deadline between writes, since a deadline would also reset a stream that merely has nothing to send.
type pacedStream struct {
	http.ResponseWriter
	control *http.ResponseController
	pace    pace
}

func (w *pacedStream) Write(data []byte) (int, error) {
	defer w.clearDeadline()
	return w.pace.write(w.ResponseWriter, data)
}

func (w *pacedStream) FlushError() error {
	defer w.clearDeadline()
	_, err := w.pace.move(func([]byte) (int, error) { return 0, w.control.Flush() }, nil)
	return err
}

func (w *pacedStream) Flush() { _ = w.FlushError() }

func (w *pacedStream) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedStream) clearDeadline() { _ = w.control.SetWriteDeadline(time.Time{}) }

// paced times out clients that send a body too slowly, and HTTP/2 clients that read too slowly. HTTP/1 readers are
// timed out by conn.Write.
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
