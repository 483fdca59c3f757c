// Package client submits topologies to a cluster, and watches and steers them.
package client
