// Package wide adds to a 256-bit decimal in place.
package wide
