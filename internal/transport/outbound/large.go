package outbound

import "io"

// LargeBytes is how much of an answer is read before its reader is asked whether there is memory for more.
const LargeBytes = 256 << 10

// LargeReader calls a function before more than LargeBytes are read, and fails if that does.
type LargeReader struct {
	Source io.Reader
	// BeforeLarge may wait. With nil, all is read.
	BeforeLarge func() error

	read int
}

func (r *LargeReader) Read(into []byte) (int, error) {
	if r.read >= LargeBytes && r.BeforeLarge != nil {
		if err := r.BeforeLarge(); err != nil {
			return 0, err
		}
		r.BeforeLarge = nil
	}
	n, err := r.Source.Read(into)
	r.read += n
	return n, err
}

// Restart counts from zero again, for a stream's next message.
func (r *LargeReader) Restart() { r.read = 0 }
