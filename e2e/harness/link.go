package harness

import (
	"context"
	"net"
	"sync"
)

// Valve holds back what is sent through it while it is shut, as a network that has failed does. The zero Valve is open.
type Valve struct{ shut sync.RWMutex }

// Shut returns the function that opens it again, after which all that was held arrives.
func (v *Valve) Shut() (open func()) {
	v.shut.Lock()
	return v.shut.Unlock
}

func (v *Valve) pass() {
	v.shut.RLock()
	defer v.shut.RUnlock()
}

// link listens on loopback, until the context ends, and passes each connection on to where target says.
// What goes there passes the valves of out, and what comes back those of back.
func link(ctx context.Context, target func() string, out, back []*Valve) (address string, err error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				defer near.Close()
				address := target()
				if address == "" {
					return
				}
				if far, err := net.Dial("tcp", address); err == nil {
					defer far.Close()
					var both sync.WaitGroup
					both.Go(func() { carry(far, near, out) })
					carry(near, far, back)
					both.Wait()
				}
			}()
		}
	}()
	return listener.Addr().String(), nil
}

func carry(to, from net.Conn, valves []*Valve) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		for _, valve := range valves {
			valve.pass()
		}
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}
