//go:build race

package batch

// wipeRecycled makes any use of a recycled column show, as a race or as a wrong result.
const wipeRecycled = true
