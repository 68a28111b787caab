package harness

import (
	"context"
	"net"
	"sync"
)

// Valve holds back network traffic while it is shut, like a partitioned network. The zero Valve is open.
type Valve struct{ shut sync.RWMutex }

// Shut shuts the valve and returns a function that opens it. The traffic that was held back is then delivered.
func (v *Valve) Shut() (open func()) {
	v.shut.Lock()
	return v.shut.Unlock
}

// pass blocks while the valve is shut.
func (v *Valve) pass() {
	v.shut.RLock()
	defer v.shut.RUnlock()
}

// link listens on loopback until the context ends, and forwards each connection to the address that target returns.
// Outgoing data passes through the valves in out, and returning data through the others.
func link(ctx context.Context, target func() string, out, returning []*Valve) (address string, err error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			inbound, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer inbound.Close()
				address := target()
				if address == "" {
					return
				}
				if outbound, err := net.Dial("tcp", address); err == nil {
					defer outbound.Close()
					var both sync.WaitGroup
					both.Go(func() { forward(outbound, inbound, out) })
					forward(inbound, outbound, returning)
					both.Wait()
				}
			}()
		}
	}()
	return listener.Addr().String(), nil
}

// forward copies data through the valves until either connection fails.
func forward(to, from net.Conn, valves []*Valve) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		for _, valve := range valves {
			valve.pass()
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
