// Package supervisor is the daemon that runs workers on one machine, in the slots that
// Nimbus gives out. It needs Linux or macOS.
//
// Workers do not need it. Each is in a session of its own, under a small process named
// gale-shim that bounds its log and records how it ended. So a supervisor can be
// stopped, killed or upgraded, and adopts its workers when it starts again on the same
// folder. [StopWorkers] ends them. Under systemd, set KillMode=process, or stopping the
// unit stops them too. A worker whose shim is killed ends at its next output, and is restarted.
// A shim is a copy of the supervisor's own program, whose main function must begin with [Init].
//
// # Restarts
//
// A worker that ends is started again at once, and then after 1, 2, 4 and up to 30 s for as
// long as it keeps ending within 30 s. One that exits with status 0 when its input has
// ended stays down, and so does any of a topology that has finished and has no state.
// One is killed and replaced if it has not registered within supervisor.worker_start_timeout,
// or has been without a registration for six times etcd.session_timeout. While etcd is out
// nothing is started or stopped, and no such time runs.
//
// A worker that is no longer wanted drains by itself. It gets SIGTERM if it outstays its
// epoch or worker.drain_timeout, and SIGKILL after supervisor.stop_timeout.
//
// # Files
//
// All are in the folder supervisor of the setting dir, which one supervisor has at a time.
//
//	id                 the supervisor's id, unless supervisor.id gives one
//	binaries/SHA256    programs, checked against their names
//	state/NAME@SLOT    a worker's local state, which may be deleted when the worker is killed
//	workers/NAME@SLOT  its settings, records and working directory, and worker.log and
//	                   worker.log.1, each of at most supervisor.log_size
//
// State and binaries go when no slot needs them, and logs when their topology is dropped.
//
// # Environment and ports
//
// A worker has the supervisor's environment, and supervisor.env. Logs are served, with
// mutual TLS, on the host of worker.listen. If that has a port, the supervisor takes it, and
// its workers take the following ones, two each.
package supervisor
