package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

const (
	// maxClockDifference is how far two clocks may differ. Beyond it, verifiers refuse fresh permits.
	maxClockDifference = time.Minute
	// certificateNotice is how long before a certificate expires that is a warning.
	certificateNotice = 7 * 24 * time.Hour
)

// Host returns a URL's host and port. The rest of a URL may hold a secret.
func Host(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}

// Reach checks that the server of a URL answers. It sends OPTIONS * with no credential. That request is about the server
// as a whole, so it cannot run a tool or count as a delivery.
func Reach(ctx context.Context, address string) Result {
	request, err := http.NewRequestWithContext(ctx, http.MethodOptions, address, nil)
	if err != nil {
		return errBadAddress
	}
	request.URL = &url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Opaque: "*"}
	return Send(request, func(response *http.Response) Result {
		if response.TLS != nil {
			return OK("It answers, with a valid certificate.")
		}
		return OK("It answers, without TLS.")
	})
}

var errBadAddress = Failure("Its address cannot be used.").WithFix("Correct the address.")

// Get is Send for a GET request.
func Get(ctx context.Context, address string, header http.Header, interpret func(*http.Response) Result) Result {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errBadAddress
	}
	request.Header = header
	return Send(request, interpret)
}

// Send makes a request as a real call would, and has interpret judge the response. It also checks the server's
// certificate and its clock.
func Send(request *http.Request, interpret func(*http.Response) Result) Result {
	sent := time.Now()
	response, _, err := outbound.Send(request)
	if err != nil {
		return unreachable(request.URL.Host, err)
	}
	defer response.Body.Close()
	received := time.Now()

	found := interpret(response)
	if found.Status == api.SetupOK && response.TLS != nil {
		if expiry := response.TLS.PeerCertificates[0].NotAfter; expiry.Sub(received) < certificateNotice {
			found = Warning("Its certificate expires at %s.", expiry.UTC().Format(time.RFC3339)).WithFix("Have its owner renew the certificate.")
		}
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		found.clock = []api.SetupFinding{CompareClocks(date, sent, received, "Remit's").Of(Clock, request.URL.Host)}
	}
	return found
}

// CompareClocks judges a time that another machine gave between two readings of this machine's clock. The message
// calls this machine's clock by the given name.
func CompareClocks(theirs, before, after time.Time, ours string) Result {
	const fix = "Turn on time synchronization, such as NTP, on the machine that is wrong. Permits and signatures expire by the clock."
	switch {
	case theirs.Sub(after) > maxClockDifference:
		return Warning("Its clock is %s ahead of %s.", theirs.Sub(after).Round(time.Second), ours).WithFix(fix)
	case before.Sub(theirs) > maxClockDifference:
		return Warning("Its clock is %s behind %s.", before.Sub(theirs).Round(time.Second), ours).WithFix(fix)
	default:
		return OK("Its clock agrees with %s.", ours)
	}
}

// unreachable says why a request got no response. It quotes only errors of the connection and the certificate, since
// others can hold the URL or what the server sent.
func unreachable(host string, err error) Result {
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		failure := Failure("The certificate of %s is refused: %v.", host, invalid.Err)
		if _, isUnknown := errors.AsType[x509.UnknownAuthorityError](err); isUnknown {
			return failure.WithFix("Add its authority to the system's certificates where Remit runs, or name a bundle in SSL_CERT_FILE.")
		}
		return failure.WithFix("Have its owner replace the certificate, or correct the host's name or this machine's clock.")
	}
	const checkRoute = "Check the address, that the server is running, and that Remit's machine may connect to it."
	failed, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return Failure("%s does not speak TLS.", host).WithFix("Correct the address's port, or its scheme.")
	case errors.Is(err, context.DeadlineExceeded):
		return Failure("%s did not answer within %s.", host, Timeout).WithFix(checkRoute)
	case isNetwork:
		return Failure("%s cannot be reached: %v.", host, failed.Err).WithFix(checkRoute)
	default:
		return Failure("%s does not answer in HTTP.", host).WithFix(checkRoute)
	}
}
