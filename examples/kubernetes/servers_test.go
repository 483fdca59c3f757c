package kubernetes

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
)

func freeAddress() string {
	listener := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// serve runs a program until the test ends, and shows the end of its output if the test has failed.
func serve(t *testing.T, env []string, program string, args ...string) *exec.Cmd {
	log := lo.Must(os.Create(filepath.Join(t.TempDir(), "log")))
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, env...), log, log
	lo.Must0(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it was killed, or the test has waited already
		log.Close()
		text := lo.Must(os.ReadFile(log.Name()))
		if t.Failed() {
			t.Logf("%s:\n%s", program, text[max(len(text)-3000, 0):])
		}
	})
	return cmd
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	for err, ticks := try(), time.Tick(200*time.Millisecond); err != nil; err = try() {
		select {
		case <-ticks:
		case <-ctx.Done():
			t.Fatal(err)
		}
	}
}

// startEtcd returns the URL of an etcd that admits only holders of the credentials, and their folder.
func startEtcd(t *testing.T) (url, credentials string) {
	program := os.Getenv("GALE_TEST_ETCD")
	if program == "" {
		t.Skip("GALE_TEST_ETCD is not set")
	}
	url, credentials = "https://"+freeAddress(), t.TempDir()
	lo.Must0(cluster.MakeCredentials(credentials))
	peer := "https://" + freeAddress()
	args := []string{
		"--data-dir", filepath.Join(t.TempDir(), "etcd"), "--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
	}
	for _, side := range []string{"--", "--peer-"} {
		args = append(args, side+"client-cert-auth", side+"trusted-ca-file", credentials+"/ca.crt",
			side+"cert-file", credentials+"/tls.crt", side+"key-file", credentials+"/tls.key")
	}
	serve(t, nil, program, args...)
	return url, credentials
}

// kubectl runs that command, with the given standard input, and returns all its output.
type kubectl func(stdin string, args ...string) (string, error)

func startAPIServer(t *testing.T) kubectl {
	programs := os.Getenv("GALE_TEST_KUBE")
	if programs == "" {
		t.Skip("GALE_TEST_KUBE is not set")
	}
	etcd, credentials := startEtcd(t)
	ca, cert, key := credentials+"/ca.crt", credentials+"/tls.crt", credentials+"/tls.key"
	home, address, token := t.TempDir(), freeAddress(), rand.Text()
	lo.Must0(os.WriteFile(home+"/tokens", []byte(token+",admin,admin,system:masters\n"), 0o600))
	serve(t, nil, filepath.Join(programs, "kube-apiserver"),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+strings.TrimPrefix(address, "127.0.0.1:"),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--etcd-servers="+etcd, "--etcd-cafile="+ca, "--etcd-certfile="+cert, "--etcd-keyfile="+key,
		"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--token-auth-file="+home+"/tokens", "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file="+cert, "--service-account-signing-key-file="+key)

	run := func(stdin string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(programs, "kubectl"), append([]string{
			"--server=https://" + address, "--certificate-authority=" + ca, "--token=" + token, "--namespace=gale", "--warnings-as-errors",
		}, args...)...)
		cmd.Env, cmd.Stdin = []string{"HOME=" + home}, strings.NewReader(stdin)
		output, err := cmd.CombinedOutput()
		if err != nil {
			err = fmt.Errorf("kubectl %q: %w\n%s", args, err, output)
		}
		return string(output), err
	}
	eventually(t, func() error {
		_, err := run("", "get", "--raw=/readyz")
		return err
	})
	return run
}
