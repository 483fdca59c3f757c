// Local links Gale, but not its cluster package.
package main

import "github.com/galestream/gale/core"

func main() { core.NewBuilder("local") }
