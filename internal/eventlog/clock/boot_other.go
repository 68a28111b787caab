//go:build !linux

package clock

import "golang.org/x/sys/unix"

// bootClock goes on while a Mac sleeps.
const bootClock = unix.CLOCK_MONOTONIC
