package dev

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/galestream/gale/core/cluster/internal/atomicfile"
)

// ports are those that outlast a run, so that clients and bookmarks go on working.
type ports struct {
	Etcd      int `json:"etcd"`
	Peer      int `json:"etcd_peer"`
	Dashboard int `json:"dashboard"`
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// ports returns the last run's where they are free, and otherwise new ones.
func (f folder) ports() (p ports, _ error) {
	if text, err := os.ReadFile(f.in(portsFile)); err != nil || json.Unmarshal(text, &p) != nil {
		p = ports{}
	}
	for _, port := range []*int{&p.Etcd, &p.Peer, &p.Dashboard} {
		listener, err := net.Listen("tcp", loopback(*port))
		if err != nil {
			listener, err = net.Listen("tcp", loopback(0))
		}
		if err != nil {
			return p, fmt.Errorf("find a free port: %w", err)
		}
		defer func() { _ = listener.Close() }() // it only keeps the port from being chosen twice
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return p, atomicfile.WriteJSON(f.in(portsFile), p)
}
