package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

const (
	authorityLifetime   = 20 * 365 * 24 * time.Hour
	certificateLifetime = 2 * 365 * 24 * time.Hour
	// clockSkew is how far a machine's clock may be behind, for it to take a new certificate.
	clockSkew = time.Hour
)

// authority signs certificates.
type authority struct{ tls.Certificate }

// openAuthority reads the certificate and the key in a file, or makes them.
func openAuthority(path, name string) (authority, error) {
	both, err := keyring.Secret(path, func() string {
		certificate, key := authority{}.sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(authorityLifetime),
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		})
		return certificate + key
	})
	if err != nil {
		return authority{}, err
	}
	loaded, err := tls.X509KeyPair([]byte(both), []byte(both))
	if err != nil {
		return authority{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return authority{loaded}, nil
}

func (a authority) certificate() string { return encode("CERTIFICATE", a.Leaf.Raw) }

// issue returns a certificate for a server at some hosts, and for a client with the name as its user.
func (a authority) issue(name string, hosts []string, until time.Time) (certificate, key string) {
	wanted := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: until, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			wanted.IPAddresses = append(wanted.IPAddresses, address)
		} else {
			wanted.DNSNames = append(wanted.DNSNames, host)
		}
	}
	return a.sign(wanted)
}

// sign makes a key for a certificate. The zero authority has it sign itself. With hosts in ASCII, no step can fail.
func (a authority) sign(wanted *x509.Certificate) (certificate, key string) {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if wanted.NotBefore = time.Now().Add(-clockSkew); a.Leaf == nil {
		a.Leaf, a.PrivateKey = wanted, private
	}
	signed, _ := x509.CreateCertificate(rand.Reader, wanted, a.Leaf, private.Public(), a.PrivateKey)
	secret, _ := x509.MarshalPKCS8PrivateKey(private)
	return encode("CERTIFICATE", signed), encode("PRIVATE KEY", secret)
}

func encode(kind string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
}
