//go:build linux

package systemtest

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/test/devtest"
)

// listening returns the addresses of a process's TCP ports, which must all be on 127.0.0.1.
func (r *rig) listening(pid int) (addresses []string) {
	const loopback, listen = "0100007F", "0A"
	open := lo.Map(lo.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))), func(path string, _ int) string {
		target, _ := os.Readlink(path) // one that has just been closed is no port
		return target
	})
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table)) // a system may lack IPv6
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); fields[3] == listen && lo.Contains(open, "socket:["+fields[9]+"]") {
				host, port, _ := strings.Cut(fields[1], ":")
				r.equal("the host of a port", host, loopback)
				addresses = append(addresses, fmt.Sprint("127.0.0.1:", lo.Must(strconv.ParseUint(port, 16, 16))))
			}
		}
	}
	return lo.Uniq(addresses)
}

// answerTo returns the status that a request gets, or zero if the connection is refused it.
func answerTo(url string, security *tls.Config) int {
	// gRPC speaks only HTTP/2, and etcd's peers only HTTP/1.
	return max(answerIn(false, url, security), answerIn(true, url, security))
}

func answerIn(http2 bool, url string, security *tls.Config) int {
	transport := &http.Transport{TLSClientConfig: security.Clone(), ForceAttemptHTTP2: http2}
	defer transport.CloseIdleConnections()
	answer, err := (&http.Client{Transport: transport, Timeout: time.Minute}).Get(url)
	if err != nil {
		return 0
	}
	defer answer.Body.Close()
	_, _ = io.Copy(io.Discard, answer.Body) // only the status counts
	return answer.StatusCode
}

func TestEveryPortAsksForCredentials(t *testing.T) {
	takeTurn(t)
	r, dev := devRig(t)
	j := r.job("job", r.files("input").flow())
	before := j.submit(2)

	other := r.config
	other.Credentials = r.in("other")
	r.must(cluster.MakeCredentials(other.Credentials))
	// The strangers trust the cluster, so it is the cluster that must turn them down.
	owner := lo.Must(r.config.ClientTLS())
	anonymous, foreign := owner.Clone(), owner.Clone()
	anonymous.Certificates = nil
	foreign.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &lo.Must(other.ClientTLS()).Certificates[0], nil
	}

	daemons := dev.Daemons()
	var ports []string
	for _, pid := range lo.Flatten([][]int{{dev.PID}, pids(before), lo.Map(daemons, func(d devtest.Daemon, _ int) int { return d.PID })}) {
		ports = append(ports, r.listening(pid)...)
	}
	r.equal("two ports each for etcd, Nimbus and the workers, and one for each supervisor", len(ports), 10)
	for _, address := range ports {
		if strings.Contains(daemons[0].Dashboard, address+"/") {
			for _, path := range []string{"/", "/api/cluster"} {
				r.equal("the dashboard's "+path, answerTo("http://"+address+path, nil), http.StatusUnauthorized)
			}
			continue
		}
		url := "https://" + address + "/version"
		r.equal(address+" answers the owner", answerTo(url, owner) != 0, true)
		r.equal(address+" answers strangers", []int{answerTo(url, anonymous), answerTo(url, foreign)}, []int{0, 0})
		r.equal(address+" answers without TLS", lo.Contains([]int{0, http.StatusBadRequest}, answerTo("http://"+address+"/version", nil)), true)
	}

	stranger := []string{"GALE_CONFIG=" + r.write(r.in("other.yaml"), lo.Must(other.Marshal()))}
	for _, command := range [][]string{{"list"}, {"query", "job", "users"}, {"kill", "job"}, {"submit", "new", dev.Gale}} {
		if result := devtest.Run(t, stranger, dev.Gale, command...); result.Code != 1 || !strings.Contains(result.Stderr, "credentials") {
			t.Errorf("%q with another cluster's credentials: %+v", command, result)
		}
	}
	j.exact()
	r.equal("the workers", pids(j.active(2)), pids(before))
}
