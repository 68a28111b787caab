package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"testing"
	"time"
)

// selfSigned returns a certificate for 127.0.0.1 that is its own authority, and its key.
func selfSigned(t *testing.T, name string) (certificate, key string) {
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	encoded, encodeErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, signErr, encodeErr); err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// handshake returns the names in the server's and the client's certificates, or "refused" if the client refuses.
func handshake(t *testing.T, server, client *tls.Config) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, dialErr := net.Dial("tcp", listener.Addr().String())
	far, acceptErr := listener.Accept()
	if err := errors.Join(dialErr, acceptErr); err != nil {
		t.Fatal(err)
	}
	defer near.Close()
	server = server.Clone()
	server.ClientAuth, server.SessionTicketsDisabled = tls.RequestClientCert, true
	clientName := make(chan string, 1)
	go func() {
		defer far.Close()
		accepted := tls.Server(far, server)
		name := "nobody"
		if accepted.Handshake() == nil && len(accepted.ConnectionState().PeerCertificates) > 0 {
			name = accepted.ConnectionState().PeerCertificates[0].Subject.CommonName
		}
		clientName <- name
	}()
	dialled := tls.Client(near, client)
	if dialled.Handshake() != nil {
		return "refused"
	}
	return dialled.ConnectionState().PeerCertificates[0].Subject.CommonName + " to " + <-clientName
}

func TestCertificatesAndAuthoritiesAreReplacedOnlyByGoodOnes(t *testing.T) {
	folder := t.TempDir()
	old, oldKey := selfSigned(t, "old")
	renewed, renewedKey := selfSigned(t, "new")
	settings := &Settings{TLSCert: putFile(t, folder+"/crt", old), TLSKey: putFile(t, folder+"/key", oldKey), TLSCA: putFile(t, folder+"/ca", old)}
	loaded, err := settings.LoadTLS()
	if err != nil {
		t.Fatal(err)
	}
	client, self := loaded.ClientOf("127.0.0.1"), loaded.SelfClient()
	for _, step := range []struct{ name, path, text, want, wantSelf string }{
		{"a certificate without its key", settings.TLSCert, renewed, "old to old", "old to nobody"},
		{"half a chain", settings.TLSCert, renewed + old[:100], "old to old", "old to nobody"},
		{"its key", settings.TLSKey, renewedKey, "old to old", "old to nobody"},
		{"the whole pair, from an unknown authority", settings.TLSCert, renewed, "refused", "new to nobody"},
		{"half of the authorities", settings.TLSCA, renewed + old[:100], "refused", "new to nobody"},
		{"the new authority", settings.TLSCA, renewed, "new to new", "new to nobody"},
		{"no authority", settings.TLSCA, "", "new to new", "new to nobody"},
	} {
		putFile(t, step.path, step.text)
		refresh(loaded.Files())
		if got, gotSelf := handshake(t, loaded.Server, client), handshake(t, loaded.Server, self); got != step.want || gotSelf != step.wantSelf {
			t.Errorf("after %s: got %s and %s; want %s and %s", step.name, got, gotSelf, step.want, step.wantSelf)
		}
	}
	for _, host := range []string{"127.0.0.2", "other.example", ""} {
		if got := handshake(t, loaded.Server, loaded.ClientOf(host)); got != "refused" {
			t.Errorf("a certificate for another host than %q: %s", host, got)
		}
	}
}
