// Package credentials makes and reads the certificates by which a cluster's processes know each other.
package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// The files in a folder of credentials, which are named as in a Kubernetes TLS secret.
const (
	CAFile   = "ca.crt"
	CertFile = "tls.crt"
	KeyFile  = "tls.key"
)

// ServerName is what clients look for in a server's certificate, so that any host will do.
const ServerName = "gale.internal"

// A Set is an authority's certificate, and a certificate that it signed with its key, as PEM.
type Set struct {
	CA   []byte `json:"ca"`
	Cert []byte `json:"cert"`
	Key  []byte `json:"key"`
}

func (s *Set) files() map[string]*[]byte {
	return map[string]*[]byte{CAFile: &s.CA, CertFile: &s.Cert, KeyFile: &s.Key}
}

// Read returns the credentials in a folder.
func Read(dir string) (s Set, err error) {
	for name, content := range s.files() {
		if *content, err = os.ReadFile(filepath.Join(dir, name)); err != nil {
			return Set{}, fmt.Errorf("read the cluster's credentials, which are %s, %s and %s: %w", CAFile, CertFile, KeyFile, err)
		}
	}
	return s, nil
}

// Server returns the settings of a server that admits only certificates of the same authority.
func (s Set) Server() (*tls.Config, error) {
	config, err := s.Client()
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: config.Certificates,
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: config.RootCAs,
	}, nil
}

// Client returns the settings for a client of such a server.
func (s Set) Client() (*tls.Config, error) {
	pair, err := tls.X509KeyPair(s.Cert, s.Key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", CertFile, KeyFile, err)
	}
	roots := x509.NewCertPool()
	between := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(s.CA) {
		return nil, errors.New(CAFile + " holds no PEM certificate")
	}
	// Peers would refuse it too, but a failed handshake tells this side very little.
	between.AppendCertsFromPEM(s.Cert)
	for _, use := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		options := x509.VerifyOptions{DNSName: ServerName, Roots: roots, Intermediates: between, KeyUsages: []x509.ExtKeyUsage{use}}
		if _, err := pair.Leaf.Verify(options); err != nil {
			return nil, fmt.Errorf("%s must be signed by %s, for servers and clients, under the name %s: %w", CertFile, CAFile, ServerName, err)
		}
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, RootCAs: roots, ServerName: ServerName}, nil
}
