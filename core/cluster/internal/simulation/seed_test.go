//go:build galesim

package simulation

import _ "unsafe" // for linkname

//go:linkname seedTurns runtime.seedTurns
func seedTurns(seed uint64)

func init() { seedRuntime = seedTurns }
