package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// get returns an error only if the server gave no HTTP answer.
func get(security *tls.Config, address string) (status int, body string, _ error) {
	transport := &http.Transport{TLSClientConfig: security.Clone(), ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get("https://" + address + "/")
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text), nil
}

func TestAWorkersPortsAdmitOnlyTheCredentials(t *testing.T) {
	for name, options := range map[string]etcdtest.Options{"configured": {}, "kept in etcd": {Plain: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, options)
			w := r.join()
			member := r.until("the worker", func(t registry.Topology) bool { return len(t.Members) == 1 }).Members[0].Value
			keys, err := r.registry.WorkerCredentials(r.ctx, topology, false)
			r.must(err)
			good, err := keys.Client()
			r.must(err)
			if status, _, err := get(good, member.HTTP); status != http.StatusServiceUnavailable {
				t.Error("before Serve:", status, err)
			}
			w.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "rows") }))
			if _, body, err := get(good, member.HTTP); body != "rows" {
				t.Errorf("got %q, %v", body, err)
			}

			other := Config{Credentials: filepath.Join(t.TempDir(), "other")}
			r.must(MakeCredentials(other.Credentials))
			foreign, err := other.ClientTLS()
			r.must(err)
			foreign.RootCAs = good.RootCAs
			foreign.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &foreign.Certificates[0], nil }
			anonymous, old := good.Clone(), good.Clone()
			anonymous.Certificates, old.MinVersion, old.MaxVersion = nil, tls.VersionTLS12, tls.VersionTLS12
			for _, address := range []string{member.HTTP, member.Address} {
				if _, _, err := get(good, address); err != nil || !strings.HasPrefix(address, "127.0.0.1:") {
					t.Errorf("%s: %v", address, err)
				}
				for who, security := range map[string]*tls.Config{"another cluster": foreign, "no certificate": anonymous, "TLS 1.2": old} {
					if status, _, err := get(security, address); err == nil {
						t.Errorf("%s answered %s with %d", address, who, status)
					}
				}
			}
		})
	}
}

func TestCredentialsArePrivateAndNeverOverwritten(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "credentials")
	if err := MakeCredentials(dir, "https://etcd:2379"); err == nil {
		t.Error("a URL passed for a host")
	}
	if err := MakeCredentials(dir, "etcd.example", "10.1.2.3"); err != nil {
		t.Fatal(err)
	}
	if err := MakeCredentials(dir); !errors.Is(err, fs.ErrExist) {
		t.Error("the second time gave", err)
	}
	for name, want := range map[string]fs.FileMode{".": 0o700, "ca.crt": 0o600, "tls.crt": 0o600, "tls.key": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	server, err := Config{Credentials: dir}.ServerTLS()
	if err != nil {
		t.Fatal(err)
	}
	leaf := server.Certificates[0].Leaf
	if err := errors.Join(leaf.VerifyHostname("etcd.example"), leaf.VerifyHostname("10.1.2.3")); err != nil {
		t.Error(err)
	}
}

func TestJoinSaysWhyEtcdCannotBeReached(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	foreign := r.config
	foreign.Credentials = filepath.Join(t.TempDir(), "other")
	r.must(MakeCredentials(foreign.Credentials))
	if _, err := New(foreign).Join(r.ctx, provider.Program{Name: topology}); err == nil || !strings.Contains(err.Error(), "unknown authority") {
		t.Error(err)
	}
	r.etcd.Stop(0)
	r.config.Etcd.ConnectTimeout = 2 * time.Second
	if _, err := New(r.config).Join(r.ctx, provider.Program{Name: topology}); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Error(err)
	}
}

func TestEtcdWithUsers(t *testing.T) {
	r := newRig(t, etcdtest.Options{Plain: true})
	admin, must := r.registry.Etcd, func(_ any, err error) { r.must(err) }
	must(admin.UserAdd(r.ctx, "root", "secret"))
	must(admin.RoleAdd(r.ctx, "root"))
	must(admin.UserGrantRole(r.ctx, "root", "root"))
	must(admin.AuthEnable(r.ctx))
	if _, err := New(r.config).Join(r.ctx, provider.Program{Name: topology}); err == nil || !strings.Contains(err.Error(), "user name is empty") {
		t.Error(err)
	}
	r.config.Etcd.User, r.config.Etcd.PasswordFile = "root", filepath.Join(t.TempDir(), "password")
	r.must(os.WriteFile(r.config.Etcd.PasswordFile, []byte("secret\r\n"), 0o600))
	_, epochs := r.start(1)
	r.must(epochs[0].Storage().Log.Append(r.ctx, entry(1)))
}

func TestPlainHTTPToAnotherMachineIsRefusedBeforeAnyDial(t *testing.T) {
	config := Config{Etcd: EtcdConfig{Endpoints: []string{"192.0.2.1"}, ConnectTimeout: time.Second}, Blobs: t.TempDir()}
	_, err := registry.Open(t.Context(), config, grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
		return nil, errors.New("it was dialled")
	}))
	if err == nil || !strings.Contains(err.Error(), "plain HTTP") {
		t.Error(err)
	}
}
