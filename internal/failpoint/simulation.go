package failpoint

// Befalls reports whether the simulation has a mishap happen at this step, which it may also delay.
// In any other build it is the constant false, so it may stand on a hot path.
func Befalls(step string) bool { return Simulated && Hit(step) != nil }

var removedSafeguard string

// Without reports whether the simulation has taken out a safeguard, to show that a schedule
// then fails. In any other build it is the constant false, so no released program can lack one.
func Without(safeguard string) bool { return Simulated && safeguard == removedSafeguard }

// Remove takes out a safeguard, before any job starts.
func Remove(safeguard string) { removedSafeguard = safeguard }
