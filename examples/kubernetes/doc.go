// Package kubernetes holds a Dockerfile and a manifest that run a topology on
// Kubernetes with no Gale daemon, and their tests. See docs/kubernetes.md.
package kubernetes
