// Package failpoint names the steps at which tests crash, fail or delay a job.
// Only Go code in this module can set the hook; no flag or variable does.
package failpoint

import "sync/atomic"

var hook atomic.Pointer[func(step string) error]

// Hit marks a step. The caller treats an error as that step's own failure.
func Hit(step string) error {
	if h := hook.Load(); h != nil {
		return (*h)(step)
	}
	return nil
}

// Set installs a hook for the whole process, and returns a function that removes it.
func Set(h func(step string) error) (remove func()) {
	hook.Store(&h)
	return func() { hook.Store(nil) }
}
