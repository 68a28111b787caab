package service

import (
	"context"
	"slices"
)

// RunAll runs services concurrently until the context ends or one fails, and calls started once they have all started.
// It stops them one at a time in reverse order, so that each can finish its requests with the help of those before it.
func RunAll(ctx context.Context, services []Service, started func()) (failure error) {
	type running struct {
		stop context.CancelFunc
		done chan struct{}
	}
	all := make([]running, len(services))
	starts, failures := make(chan struct{}, len(services)), make(chan error, len(services))
	for i, service := range services {
		own, stop := context.WithCancel(context.WithoutCancel(ctx))
		all[i] = running{stop, make(chan struct{})}
		go func() {
			defer close(all[i].done)
			failures <- service.Run(own, func() { starts <- struct{}{} })
		}()
	}
	defer func() {
		for _, service := range slices.Backward(all) {
			service.stop()
			<-service.done
		}
	}()
	for waiting := len(services); ; {
		select {
		case <-starts:
			waiting--
			if waiting == 0 {
				started()
			}
		case failure = <-failures:
			return failure
		case <-ctx.Done():
			return nil
		}
	}
}
