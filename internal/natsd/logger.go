package natsd

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// logger keeps a server's fatal error for Start, and passes on its other errors if it is to report them.
type logger struct {
	report bool
	fatal  atomic.Pointer[string]
}

func (l *logger) Fatalf(format string, args ...any) { l.fatal.Store(new(fmt.Sprintf(format, args...))) }

func (l *logger) Errorf(format string, args ...any) {
	if l.report {
		slog.Warn("NATS: " + fmt.Sprintf(format, args...))
	}
}

func (l *logger) Warnf(format string, args ...any) { l.Errorf(format, args...) }
func (*logger) Noticef(string, ...any)             {}
func (*logger) Debugf(string, ...any)              {}
func (*logger) Tracef(string, ...any)              {}
