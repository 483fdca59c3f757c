//go:build !galesim

package failpoint

// Simulated is true only in the simulation's build.
const Simulated = false
