// Package browsertest tests the dashboards in Chromium, against real jobs on
// loopback. It is a module of its own, so that Gale does not depend on the driver.
//
//	cd core/ui/browsertest && GALE_TEST_BROWSER=chromium go test
//
// GALE_TEST_BROWSER is the browser's name or path; without it the tests are
// skipped. If GALE_TEST_SCREENSHOTS names a folder, they save pictures there.
package browsertest
