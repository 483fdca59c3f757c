// Package nimbus is the daemon that takes submissions and gives their workers slots on
// supervisors. Running topologies do not need it: while there is none, nothing can be
// submitted, steered or moved, and that is all.
//
// Run several for a standby. The one that registered first in etcd leads, and each of its
// writes holds only while it does. All that matters is in etcd and the blob store, so a
// successor also finishes a kill that was cut short. The API is gRPC with mutual TLS,
// and package client is its client.
//
// # Submissions
//
// A binary must be a Go program that links Gale's cluster package, built for the operating
// system and architecture of both Nimbus and the supervisors. Nimbus reads that from the
// file, and then runs it once, in an empty folder and with the submission's arguments, up
// to where it joins the cluster. So whatever the program does before that must work on
// Nimbus's machine too, and whoever holds the credentials can run code there.
//
// # Slots
//
// A topology's workers are spread over the supervisors, and stay where they are. A worker
// is moved only when it is not alive and its supervisor has been gone for
// nimbus.supervisor_timeout. Time during which etcd was out does not count.
//
// # The dashboard
//
// With nimbus.dashboard.listen, each Nimbus serves the cluster's pages over plain HTTP.
// They always ask for the token in nimbus.dashboard.token_file, on loopback too. An address
// with no host means loopback.
package nimbus
