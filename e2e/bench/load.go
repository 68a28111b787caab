package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// target is a server under load.
type target struct {
	name, address string
	// head is the request up to its Content-Length, and body a format with the verbs of intentFields.
	head, body string
	// allowed is text that appears in every response that allows the call.
	allowed string

	// The remaining fields are optional. heads are used in turn in place of head, and runOf gives the run of the nth
	// intent.
	heads []string
	runOf func(n int64) int64
	// completion is the head of a second request for each intent, with verbs for its id.
	completion string
	tls        *tls.Config
	// maxRequests ends a run after this many requests.
	maxRequests int64
	// generator takes the place of load's own, for a workload whose requests depend on each other.
	generator func(connections int, duration time.Duration) (result, error)
}

type result struct {
	perSecond float64
	p50, p99  time.Duration
	latencies []time.Duration
}

func resultOf(latencies []time.Duration, elapsed time.Duration) result {
	slices.Sort(latencies)
	return result{float64(len(latencies)) / elapsed.Seconds(), latencies[len(latencies)/2], latencies[len(latencies)*99/100], latencies}
}

// load keeps each connection busy with one request at a time. Any response that does not allow the call fails the run.
// The generator shares the machine with the server, so it uses one thread, as wrk -t1 does, and writes raw requests.
func (t *target) load(connections int, duration time.Duration) (result, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if t.generator != nil {
		return t.generator(connections, duration)
	}
	prefix := rand.Text()[:8] // so that no intent is a retry
	measured, err := measure(connections, duration, t.maxRequests, func() (func(int64) error, func() error, error) {
		conn, err := net.Dial("tcp", t.address)
		if err != nil {
			return nil, nil, err
		}
		if t.tls != nil {
			conn = tls.Client(conn, t.tls)
		}
		c := &connection{Conn: conn, reader: bufio.NewReader(conn)}
		return func(n int64) error { return t.ask(c, prefix, n) }, conn.Close, conn.SetDeadline(time.Now().Add(duration + 30*time.Second))
	})
	if err != nil {
		return measured, fmt.Errorf("%s failed: %.500w", t.name, err)
	}
	return measured, nil
}

// measure runs concurrent callers, each repeating the function that open returns. It stops after the duration, or after
// limit calls if that is not zero.
func measure(
	callers int, duration time.Duration, limit int64, open func() (do func(n int64) error, done func() error, err error),
) (result, error) {
	var (
		sent      atomic.Int64
		group     sync.WaitGroup
		latencies = make([][]time.Duration, callers)
		failures  = make([]error, callers)
		started   = time.Now()
	)
	for i := range callers {
		group.Go(func() {
			do, done, err := open()
			for began := time.Now(); err == nil && began.Sub(started) < duration; began = time.Now() {
				n := sent.Add(1)
				if limit > 0 && n > limit {
					break
				}
				err = do(n)
				latencies[i] = append(latencies[i], time.Since(began))
			}
			failures[i] = err
			if done != nil {
				_ = done()
			}
		})
	}
	group.Wait()
	elapsed := time.Since(started)
	if err := errors.Join(failures...); err != nil {
		return result{}, err
	}
	return resultOf(slices.Concat(latencies...), elapsed), nil
}

func (t *target) ask(c *connection, prefix string, n int64) error {
	head := t.head
	run := n / callsPerRun
	if t.heads != nil {
		head = t.heads[scatter(n, int64(len(t.heads)))]
	}
	if t.runOf != nil {
		run = t.runOf(n)
	}
	c.body = fmt.Appendf(c.body[:0], t.body, prefix, n, run)
	if err := c.exchange(head, t.allowed); err != nil || t.completion == "" {
		return err
	}
	c.body = append(c.body[:0], `{"outcome":"success","latency_ms":12}`...)
	return c.exchange(fmt.Sprintf(t.completion, prefix, n), `"outcome":"success"`)
}

// scatter maps consecutive numbers to all numbers below a power of ten, in a scattered order.
func scatter(n, below int64) int64 { return n * 7_368_787 % below }

type connection struct {
	net.Conn
	reader        *bufio.Reader
	request, body []byte
	answer        bytes.Buffer
}

func (c *connection) exchange(head, wanted string) error {
	c.request = fmt.Appendf(c.request[:0], "%sContent-Length: %d\r\n\r\n%s", head, len(c.body), c.body)
	if _, err := c.Write(c.request); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return err
	}
	c.answer.Reset()
	_, err = c.answer.ReadFrom(response.Body)
	if errors.Join(err, response.Body.Close()) != nil || !bytes.Contains(c.answer.Bytes(), []byte(wanted)) {
		return fmt.Errorf("the response does not allow the call: %s", &c.answer)
	}
	return nil
}

func post(path, headers string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + headers
}
