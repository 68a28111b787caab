package web

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener without a network, so that a test's clock can run ahead.
type pipes struct {
	net.Listener
	incoming chan net.Conn
	closed   context.Context
	close    context.CancelFunc
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.incoming:
		return conn, nil
	case <-p.closed.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error { p.close(); return nil }

func listen(t *testing.T, secure *tls.Config, handler http.HandlerFunc) (dial func() net.Conn) {
	p := &pipes{incoming: make(chan net.Conn)}
	p.closed, p.close = context.WithCancel(t.Context())
	go Serve(t.Context(), p, secure, handler, 0) //nolint:errcheck // it ends with the test
	return func() net.Conn {
		client, server := net.Pipe()
		t.Cleanup(func() { _ = client.Close() })
		p.incoming <- server
		return client
	}
}

// serve returns a function that connects and sends the start of a request.
func serve(t *testing.T, handler http.HandlerFunc) (dial func(start string) net.Conn) {
	connect := listen(t, nil, handler)
	return func(start string) net.Conn {
		client := connect()
		_, _ = io.WriteString(client, start)
		return client
	}
}

const get = "GET / HTTP/1.1\r\nHost: remit\r\n\r\n"

func TestASlowPeerIsCutOffAndASteadyOneIsNot(t *testing.T) {
	const size = 200 * MinBytesPerSecond
	for _, test := range []struct {
		sends     bool
		perSecond int
		cutAfter  time.Duration
	}{
		{true, MinBytesPerSecond, 0}, {true, 1, MaxReadLag}, {true, MinBytesPerSecond / 2, 2 * MaxReadLag},
		{false, MinBytesPerSecond, 0}, {false, 1, MaxWriteLag}, {false, MinBytesPerSecond / 2, 2 * MaxWriteLag},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, ended := time.Now(), make(chan error, 1)
			dial := serve(t, func(w http.ResponseWriter, r *http.Request) {
				_, err := io.Copy(io.Discard, r.Body)
				if !test.sends {
					_, err = w.Write(make([]byte, size))
				}
				ended <- err
			})
			var move func([]byte) (int, error)
			if test.sends {
				move = dial(fmt.Sprintf("POST / HTTP/1.1\r\nHost: remit\r\nContent-Length: %d\r\n\r\n", size)).Write
			} else {
				conn := dial(get)
				move = func(into []byte) (int, error) { return io.ReadFull(conn, into) }
			}
			go func() {
				for err := error(nil); err == nil; {
					select {
					case <-time.After(time.Second):
						_, err = move(make([]byte, test.perSecond))
					case <-t.Context().Done():
						return
					}
				}
			}()
			err := <-ended
			if took := time.Since(began); (err != nil) != (test.cutAfter > 0) || (err != nil && (took-test.cutAfter).Abs() > 10*time.Second) {
				t.Errorf("%+v: %v after %v", test, err, took)
			}
			time.Sleep(2 * MaxWriteLag) // for the server to close the connection
		})
	}
}

func TestOverHTTP2AStreamThatIsNotReadIsCutOffAndAQuietOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, ended := time.Now(), make(chan error, 1)
		dial := listen(t, &tls.Config{Certificates: []tls.Certificate{certificate(t)}}, func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).Flush()
			time.Sleep(time.Hour)
			_, err := w.Write(make([]byte, 16<<20))
			ended <- err
		})
		transport := &http.Transport{
			DialContext:     func(context.Context, string, string) (net.Conn, error) { return dial(), nil },
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true,
		}
		response, err := (&http.Client{Transport: transport}).Get("https://remit.invalid/")
		if err != nil || response.ProtoMajor != 2 {
			t.Fatal(response, err)
		}
		if err := <-ended; err == nil || time.Since(began) != time.Hour+MaxWriteLag {
			t.Errorf("%v after %v", err, time.Since(began))
		}
		_ = response.Body.Close()
		transport.CloseIdleConnections()
	})
}

func certificate(t *testing.T) tls.Certificate {
	public, private, _ := ed25519.GenerateKey(nil)
	encoded, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: private}
}

func TestRemitsOwnWaitsDoNotCountAsLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := serve(t, func(w http.ResponseWriter, r *http.Request) {
			for range 3 {
				_, _ = io.Copy(w, r.Body)
				_ = http.NewResponseController(w).Flush()
				time.Sleep(time.Hour)
			}
			_, _ = fmt.Fprint(w, r.Context().Err())
		})("POST / HTTP/1.1\r\nHost: remit\r\nContent-Length: 4\r\n\r\nbody")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); string(body) != "body<nil>" {
			t.Errorf("got %q, %v", body, err)
		}
	})
}

func TestUnfinishedHeadersPushOutTheOldestIdleConnectionsOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		dial := serve(t, func(http.ResponseWriter, *http.Request) { <-release })
		answer := func(conn net.Conn, clearDeadline string) string {
			if clearDeadline != "" {
				_, _ = io.WriteString(conn, clearDeadline)
			}
			line, _ := bufio.NewReader(conn).ReadString('\n')
			return strings.TrimSpace(line)
		}
		busy := dial(get)
		synctest.Wait()
		unfinished := "GET / HTTP/1.1\r\nHost: remit\r\nA: " + strings.Repeat("a", maxHeaderBytes-100)
		var flood []net.Conn
		for range MaxIdleMemory / headerMemoryPerByte / len(unfinished) {
			flood = append(flood, dial(unfinished))
		}
		close(release)
		const ok = "HTTP/1.1 200 OK"
		got := [...]string{answer(busy, ""), answer(flood[0], "\r\n\r\n"), answer(flood[len(flood)-1], "\r\n\r\n"), answer(dial(get), "")}
		if got != [...]string{ok, "", ok, ok} {
			t.Errorf("the busy, the oldest, the newest and a later connection got %q", got)
		}
	})
}
