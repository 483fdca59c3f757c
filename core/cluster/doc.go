// Package cluster runs a topology on several processes, with etcd for membership
// and the commit log, gRPC for links, and a folder or an S3 bucket for state.
//
// A program joins by giving [FromEnv] as the Cluster of its core or trident Config.
// Started plainly, it then runs on its own. Started by a supervisor, or by any
// scheduler with GALE_ETCD, GALE_BLOBS and GALE_CREDENTIALS set, it is one worker among its replicas.
//
// Workers need no daemon. Each registers in etcd under a lease, and the one that
// has been registered longest proposes epochs: fixed sets of workers, each of which
// lasts until one is lost or the set is to change. Beginning an epoch fences the
// log against all earlier ones.
//
// Every port that a worker opens takes mutual TLS. If no credentials are configured,
// the workers make some and keep them in etcd, so whoever can read etcd holds them.
package cluster
