// Package client submits topologies to a cluster, and watches and steers them.
//
// Reading needs no Nimbus: [Client.List] asks etcd, [Client.Rows] and [Client.Routes] the
// workers, and [Client.Logs] the supervisors. Changes go to the Nimbus that leads, and are
// sent again if another takes over. A topology whose workers another scheduler starts
// needs no daemon for anything but Submit and Logs, which do not apply to it.
//
// Submit, Rebalance and Kill return when they have taken effect. They wait for that no
// longer than nimbus.launch_timeout and supervisor.stop_timeout together, and an error other
// than [ErrRefused] or [ErrNotFound] does not undo the change. Waiting for etcd, for a
// Nimbus or for a worker that can answer ends after about etcd.connect_timeout.
package client
