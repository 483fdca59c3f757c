package nimbus

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/dashboard"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/credentials"
	"github.com/galestream/gale/core/cluster/internal/settings"
	"github.com/galestream/gale/core/ui"
)

// Token returns what the dashboard asks for: the text in nimbus.dashboard.token_file, or
// else a token derived from the credentials' private key, which tells nothing of that key.
// A browser gives it as the password of any user.
func Token(config cluster.Config) (string, error) {
	config, err := config.Resolve()
	if err != nil {
		return "", err
	}
	if path := config.Nimbus.Dashboard.TokenFile; path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("nimbus.dashboard.token_file: %w", err)
		}
		token := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
		if token == "" || strings.ContainsAny(token, "\x00\r\n") {
			return "", fmt.Errorf("nimbus.dashboard.token_file: %s must hold the token as one line of UTF-8", path)
		}
		return token, nil
	}
	if config.Credentials == "" {
		return "", settings.ErrNoCredentials
	}
	set, err := credentials.Read(config.Credentials)
	if err != nil {
		return "", err
	}
	// A file may begin with the parameters of a curve, which are no secret.
	for block, rest := pem.Decode(set.Key); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			token, err := hkdf.Key(sha256.New, block.Bytes, nil, "gale dashboard token", 16)
			return hex.EncodeToString(token), err
		}
	}
	return "", fmt.Errorf("%s in %s holds no private key", credentials.KeyFile, config.Credentials)
}

// serveDashboard adds the pages' server to group, and returns their URL.
func serveDashboard(ctx context.Context, group *errgroup.Group, config cluster.Config) (string, error) {
	token, err := Token(config)
	if err != nil {
		return "", err
	}
	host, port, err := settings.SplitAddress(config.Nimbus.Dashboard.Listen)
	if err != nil {
		return "", err
	}
	listener, address, err := config.Listen(net.JoinHostPort(cmp.Or(host, "127.0.0.1"), strconv.Itoa(port)), "")
	if err != nil {
		return "", fmt.Errorf("nimbus.dashboard.listen: %w", err)
	}
	source, err := client.Dial(ctx, config)
	if err != nil {
		return "", errors.Join(err, listener.Close())
	}
	access := ui.Access{Token: token, Hosts: append([]string{cmp.Or(host, "localhost")}, config.Nimbus.Dashboard.Hosts...)}
	group.Go(func() error {
		return errors.Join(control.Serve(ctx, listener, access.Protect(dashboard.New(source))), source.Close())
	})
	return "http://" + address + "/", nil
}
