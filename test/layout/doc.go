// Package layout has only tests. They hold the module to its layout: which folder may
// import which, what each program links, and that every public package is documented.
package layout
