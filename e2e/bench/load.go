package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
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
	// allowed is in every answer that allows.
	allowed string
}

type result struct {
	perSecond float64
	p50, p99  time.Duration
}

// load keeps each connection busy with one request at a time. Any answer that is no allow fails the run.
// It shares the machine with the server, and so writes its requests itself.
func (t *target) load(connections int, duration time.Duration) (result, error) {
	var (
		sent      atomic.Int64
		group     sync.WaitGroup
		prefix    = rand.Text()[:8] // so that no intent is a retry
		latencies = make([][]time.Duration, connections)
		failures  = make([]error, connections)
		started   = time.Now()
	)
	for i := range connections {
		group.Go(func() {
			latencies[i], failures[i] = t.drive(started.Add(duration), func(body []byte) []byte {
				n := sent.Add(1)
				return fmt.Appendf(body, t.body, prefix, n, n/callsPerRun)
			})
		})
	}
	group.Wait()
	elapsed, all := time.Since(started), slices.Concat(latencies...)
	if err := errors.Join(failures...); err != nil || len(all) == 0 {
		return result{}, fmt.Errorf("%s failed: %.500w", t.name, err)
	}
	slices.Sort(all)
	return result{perSecond: float64(len(all)) / elapsed.Seconds(), p50: all[len(all)/2], p99: all[len(all)*99/100]}, nil
}

func (t *target) drive(until time.Time, appendBody func([]byte) []byte) (latencies []time.Duration, err error) {
	conn, err := net.Dial("tcp", t.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(until.Add(30 * time.Second)); err != nil {
		return nil, err
	}
	var request, body []byte
	var answer bytes.Buffer
	reader, allowed := bufio.NewReader(conn), []byte(t.allowed)
	for began := time.Now(); began.Before(until); began = time.Now() {
		body = appendBody(body[:0])
		request = fmt.Appendf(request[:0], "%sContent-Length: %d\r\n\r\n%s", t.head, len(body), body)
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return nil, err
		}
		answer.Reset()
		if _, err := answer.ReadFrom(response.Body); errors.Join(err, response.Body.Close()) != nil || !bytes.Contains(answer.Bytes(), allowed) {
			return nil, fmt.Errorf("the answer is no allow: %s", &answer)
		}
		latencies = append(latencies, time.Since(began))
	}
	return latencies, nil
}

func post(path, headers string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + headers
}
