package credentials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

var hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// New returns a new authority and one certificate, for servers and clients alike, that
// is good for loopback and hosts. The authority's key is not kept, so it signs no other.
func New(hosts ...string) (Set, error) {
	// A day's slack allows for clocks that disagree.
	from := time.Now().AddDate(0, 0, -1)
	until := time.Now().AddDate(20, 0, 0)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Gale cluster " + rand.Text()}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "gale"}, NotBefore: from, NotAfter: until,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range append([]string{ServerName, "localhost", "127.0.0.1", "::1"}, hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else if hostName.MatchString(host) {
			leaf.DNSNames = append(leaf.DNSNames, host)
		} else {
			return Set{}, fmt.Errorf("%q is not a host; give a DNS name or an IP address, with no scheme or port", host)
		}
	}
	signer, signerErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(signerErr, keyErr); err != nil {
		return Set{}, err
	}
	ca, err := x509.CreateCertificate(rand.Reader, authority, authority, signer.Public(), signer)
	if err != nil {
		return Set{}, err
	}
	// Parsing yields the authority's key id, which strict verifiers want in the leaf.
	if authority, err = x509.ParseCertificate(ca); err != nil {
		return Set{}, err
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), signer)
	secret, keyErr := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return Set{encode("CERTIFICATE", ca), encode("CERTIFICATE", cert), encode("PRIVATE KEY", secret)}, errors.Join(certErr, keyErr)
}

// Make writes new credentials into dir, all or none. It fails with [fs.ErrExist] unless dir is missing or empty.
func Make(dir string, hosts ...string) error {
	set, err := New(hosts...)
	if err != nil {
		return err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 { // any error comes up again below
		return fmt.Errorf("%s is not empty (%s: %w); credentials are never overwritten, so name a new folder", dir, entries[0].Name(), fs.ErrExist)
	}
	if err := set.write(dir); err != nil {
		return fmt.Errorf("write the credentials: %w", err)
	}
	return nil
}

func (s Set) write(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	// With a fixed order, the loser of a race fails at the first file.
	for _, name := range []string{KeyFile, CertFile, CAFile} {
		var file *os.File
		if file, err = os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, os.Remove(file.Name()))
			}
		}()
		_, err = file.Write(*s.files()[name])
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
