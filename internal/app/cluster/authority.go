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
	// clockSkew is how far a machine's clock may be behind and still accept a new certificate.
	clockSkew = time.Hour
)

// authority is a certificate authority, with its private key.
type authority struct{ tls.Certificate }

// openAuthority reads an authority from a file that holds both its certificate and its key. If the file does not exist,
// it creates a new authority there.
func openAuthority(path, name string) (authority, error) {
	both, err := keyring.Secret(path, func() string {
		certificate, key := authority{}.sign(&x509.Certificate{
			Subject:               pkix.Name{CommonName: name},
			NotAfter:              time.Now().Add(authorityLifetime),
			IsCA:                  true,
			BasicConstraintsValid: true,
			MaxPathLenZero:        true,
			KeyUsage:              x509.KeyUsageCertSign,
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

func (a authority) certificate() string { return encodePEM("CERTIFICATE", a.Leaf.Raw) }

// issue returns a new certificate and its key, in PEM. The certificate is valid for a server at the given hosts, and
// for a client, whose user in NATS is the name.
func (a authority) issue(name string, hosts []string, until time.Time) (certificate, key string) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		NotAfter:    until,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.sign(template)
}

// sign generates a key, and signs a certificate for it from the template. The zero authority makes a self-signed
// certificate. The errors are ignored because no step can fail as long as the hosts are ASCII.
func (a authority) sign(template *x509.Certificate) (certificate, key string) {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template.NotBefore = time.Now().Add(-clockSkew)
	if a.Leaf == nil {
		a.Leaf = template
		a.PrivateKey = private
	}
	signed, _ := x509.CreateCertificate(rand.Reader, template, a.Leaf, private.Public(), a.PrivateKey)
	secret, _ := x509.MarshalPKCS8PrivateKey(private)
	return encodePEM("CERTIFICATE", signed), encodePEM("PRIVATE KEY", secret)
}

func encodePEM(kind string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
}
