package outbound

import "io"

// LargeBytes is how much of an answer is read before memory must be claimed for the rest.
const LargeBytes = 256 << 10

// LargeReader calls BeforeLarge once before it reads more than LargeBytes, and fails if that call fails.
type LargeReader struct {
	Source io.Reader
	// BeforeLarge may block. If it is nil, everything is read.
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
