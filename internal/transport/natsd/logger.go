package natsd

import (
	"fmt"
	"sync/atomic"
)

// logger is a server.Logger. It keeps a fatal error for the start to return, passes errors and warnings to logError
// unless that is nil, and discards the rest.
type logger struct {
	fatal    atomic.Pointer[string]
	logError func(message string)
}

func (l *logger) Fatalf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.fatal.Store(&message)
}

func (l *logger) Errorf(format string, args ...any) {
	if l.logError != nil {
		l.logError(fmt.Sprintf(format, args...))
	}
}

func (l *logger) Warnf(format string, args ...any) { l.Errorf(format, args...) }
func (*logger) Noticef(string, ...any)             {}
func (*logger) Debugf(string, ...any)              {}
func (*logger) Tracef(string, ...any)              {}
