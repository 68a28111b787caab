package natsd

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
)

// logger keeps a server's fatal error for Start, and passes on its other errors if it is to report them.
type logger struct {
	report bool
	fatal  atomic.Pointer[string]
	// outOfRoom, if set, is told in place of each error that comes from a full disk.
	outOfRoom func()
}

func (l *logger) Fatalf(format string, args ...any) { l.fatal.Store(new(fmt.Sprintf(format, args...))) }

func (l *logger) Errorf(format string, args ...any) {
	if !l.report {
		return
	}
	// Only the text tells: NATS does not wrap the causes of its errors, and does not answer a write that failed.
	text := fmt.Sprintf(format, args...)
	if l.outOfRoom != nil && (strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error())) {
		l.outOfRoom()
		return
	}
	slog.Warn("NATS: " + text)
}

func (l *logger) Warnf(format string, args ...any) { l.Errorf(format, args...) }
func (*logger) Noticef(string, ...any)             {}
func (*logger) Debugf(string, ...any)              {}
func (*logger) Tracef(string, ...any)              {}
