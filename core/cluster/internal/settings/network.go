package settings

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/galestream/gale/core/cluster/internal/credentials"
)

// ErrNoCredentials means that the settings name no folder of credentials.
var ErrNoCredentials = errors.New("the cluster's settings name no credentials; make a folder of them, and name it in the setting credentials or in GALE_CREDENTIALS")

// ServerTLS returns the settings of a server that admits only holders of the credentials.
func (c Config) ServerTLS() (*tls.Config, error) { return c.tls(credentials.Set.Server) }

// ClientTLS returns the settings for a client of such a server, on any host.
func (c Config) ClientTLS() (*tls.Config, error) { return c.tls(credentials.Set.Client) }

func (c Config) tls(side func(credentials.Set) (*tls.Config, error)) (*tls.Config, error) {
	if c.Credentials == "" {
		return nil, ErrNoCredentials
	}
	set, err := credentials.Read(c.Credentials)
	if err != nil {
		return nil, err
	}
	config, err := side(set)
	if err != nil {
		return nil, fmt.Errorf("the credentials in %s: %w", c.Credentials, err)
	}
	return config, nil
}

// CheckSecrecy refuses resolved settings with which a secret would leave this machine in plain text.
func CheckSecrecy(c Config) error {
	var secret string
	switch {
	case c.Etcd.Insecure:
		return nil
	case c.Credentials == "":
		secret = "the private key that workers without credentials keep there"
	case c.Etcd.User != "":
		secret = "etcd's password"
	default:
		return nil
	}
	for _, endpoint := range c.Etcd.Endpoints {
		u, err := url.Parse(endpoint)
		if err != nil {
			return err
		}
		if u.Scheme == "http" && !isLocal(u.Hostname()) {
			return fmt.Errorf("etcd at %s is reached by plain HTTP, so the network would see %s; give etcd TLS and an https:// endpoint, "+
				"as with a folder from 'gale credentials' in GALE_CREDENTIALS, or on a network that you trust set etcd.insecure or GALE_ETCD_INSECURE to true", endpoint, secret)
		}
	}
	return nil
}

// isLocal resolves no name, since what a name means may change while the process runs.
func isLocal(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback() || isWildcard(host)
}

// SplitAddress takes apart host, host:port or :port. A missing port is zero.
func SplitAddress(address string) (host string, port int, _ error) {
	if ip, err := netip.ParseAddr(strings.Trim(address, "[]")); err == nil {
		return ip.String(), 0, nil
	}
	host = address
	digits := "0"
	var err error
	if strings.Contains(address, ":") {
		host, digits, err = net.SplitHostPort(address)
	}
	number, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil || strings.ContainsAny(host, "/ ") || host != "" && strings.Trim(host, "0123456789") == "" {
		return "", 0, fmt.Errorf("%q is not HOST, HOST:PORT or :PORT", address)
	}
	return host, int(number), nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// Host returns the address by which this machine reaches etcd, which is on loopback if etcd is.
func (c Config) Host() (string, error) {
	var errs []error
	for _, endpoint := range c.Etcd.Endpoints {
		u, err := url.Parse(endpoint)
		if err != nil {
			return "", err
		}
		// This picks a route, and sends nothing.
		conn, err := net.Dial("udp", u.Host)
		if err == nil {
			return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap().String(), conn.Close()
		}
		errs = append(errs, err)
	}
	return "", fmt.Errorf("find this machine's address: there is no route to etcd: %w", errors.Join(errs...))
}

// Listen opens a TCP port, without TLS, and returns the host:port at which others reach it.
// With no address it takes any port on [Config.Host], and with :port that port on all
// interfaces. What advertise leaves out is taken from the listener.
func (c Config) Listen(listen, advertise string) (_ net.Listener, address string, err error) {
	host, port, err := SplitAddress(listen)
	publicHost, publicPort, publicErr := SplitAddress(advertise)
	if err = errors.Join(err, publicErr); err != nil {
		return nil, "", err
	}
	if listen == "" {
		host, err = c.Host()
	} else if publicHost == "" && isWildcard(host) {
		publicHost, err = c.Host()
	}
	if err != nil {
		return nil, "", err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, "", err
	}
	publicPort = cmp.Or(publicPort, listener.Addr().(*net.TCPAddr).Port)
	return listener, net.JoinHostPort(cmp.Or(publicHost, host), strconv.Itoa(publicPort)), nil
}
