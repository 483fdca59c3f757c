package nimbus

import (
	"cmp"
	"context"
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
	"github.com/galestream/gale/core/cluster/internal/settings"
	"github.com/galestream/gale/core/ui"
)

// readToken returns what the dashboard asks for. A browser gives it as the password of any user.
func readToken(path string) (string, error) {
	if path == "" {
		return "", errors.New("nimbus.dashboard.listen needs nimbus.dashboard.token_file; put a long random password in a file, and name that")
	}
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

// serveDashboard adds the pages' server to group, and returns their URL.
func serveDashboard(ctx context.Context, group *errgroup.Group, config cluster.Config) (string, error) {
	token, err := readToken(config.Nimbus.Dashboard.TokenFile)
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
