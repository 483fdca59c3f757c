// Package layout has only tests. They hold the module to its layout: which folder may
// import which, what each program links, how large a package may be, that no library
// changes its host process, and that every public package is documented.
package layout
