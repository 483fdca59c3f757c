// Package disk gives tests a small file system of their own, which they can fill, and whose
// power they can cut. It is real ext4 on a loop device, so mapped pages and names in
// folders are lost just as a machine would lose them.
//
// It needs Linux, root, mkfs.ext4, mount and a free loop device. GALE_TEST_LOOP, with any
// value, says that they are there.
package disk
