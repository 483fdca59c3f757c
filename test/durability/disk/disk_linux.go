package disk

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const isolatedEnv = "GALE_TEST_ISOLATED"

// Isolate runs a top-level test in a process with a mount namespace of its own, so that no
// disk outlives it however it ends. It skips the test unless GALE_TEST_LOOP is set.
func Isolate(t *testing.T, test func(*testing.T)) {
	if os.Getenv("GALE_TEST_LOOP") == "" {
		t.Skip("GALE_TEST_LOOP is not set")
	}
	if os.Getenv(isolatedEnv) != "" {
		test(t)
		return
	}
	args := []string{"-test.v", "-test.run=^" + t.Name() + "$"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.timeout" {
			args = append(args, fmt.Sprintf("-%s=%v", f.Name, f.Value))
		}
	})
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolatedEnv+"=1"), t.Output(), t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
}

// A Disk is an ext4 file system in an image file, on a loop device.
type Disk struct {
	// Dir is where it is mounted.
	Dir string

	t     *testing.T
	image string
}

// New makes and mounts a disk, within [Isolate].
func New(t *testing.T, megabytes, inodes int) *Disk {
	d := &Disk{Dir: t.TempDir(), t: t, image: filepath.Join(t.TempDir(), "disk")}
	d.run("mkfs.ext4", "-q", "-b4096", "-m0", fmt.Sprint("-N", inodes), "-Jsize=4", "-Elazy_itable_init=0", d.image, fmt.Sprint(megabytes, "M"))
	d.mount()
	t.Cleanup(func() { d.must(unix.Unmount(d.Dir, unix.MNT_DETACH)) })
	return d
}

// The journal is not committed by the clock, so nothing reaches the image by luck.
func (d *Disk) mount() { d.run("mount", "-oloop,commit=3600,noauto_da_alloc", d.image, d.Dir) }

func (d *Disk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *Disk) run(program string, args ...string) {
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		d.t.Fatalf("%s %q: %v: %s", program, args, err, out)
	}
}

// A Cut is what a disk would hold if the power failed at one instant. It lacks whatever was only in memory.
type Cut struct{ image string }

// Cut copies the image, and does so again until no write has reached it meanwhile.
func (d *Disk) Cut() Cut {
	file, err := os.CreateTemp(filepath.Dir(d.image), "cut")
	d.must(err)
	d.must(file.Close())
	for {
		before, idle := d.traffic()
		d.run("cp", d.image, file.Name())
		if after, _ := d.traffic(); idle && after == before {
			return Cut{file.Name()}
		}
	}
}

// traffic returns the device's counts of writes, and whether none is under way.
func (d *Disk) traffic() (writes string, idle bool) {
	var info unix.Stat_t
	d.must(unix.Stat(d.Dir, &info))
	device := uint64(info.Dev) //nolint:unconvert // its type differs from processor to processor
	text, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(device), unix.Minor(device)))
	d.must(err)
	fields := strings.Fields(string(text))
	return strings.Join(fields[4:9], " "), fields[8] == "0"
}

// Boot replaces the disk with a cut, which it uses up. Nothing on the disk may be open.
func (d *Disk) Boot(c Cut) {
	d.must(unix.Unmount(d.Dir, 0))
	d.must(os.Rename(c.image, d.image))
	d.mount()
}

// Leak lets a random part of what was not synced reach the disk, as the system may at any
// time: some pages of some files, and then all names and sizes. Nothing may be writing.
func (d *Disk) Leak(rng *rand.Rand) {
	d.must(filepath.WalkDir(d.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		d.must(err)
		info, err := file.Stat()
		d.must(err)
		for range rng.IntN(4) {
			from := rng.Int64N(info.Size() + 1)
			d.must(unix.SyncFileRange(int(file.Fd()), from, 1+rng.Int64N(info.Size()-from+1), unix.SYNC_FILE_RANGE_WRITE_AND_WAIT))
		}
		return file.Close()
	}))
	// Syncing a new file commits the journal.
	file, err := os.CreateTemp(d.Dir, ".leak")
	d.must(err)
	d.must(os.Remove(file.Name()))
	d.must(file.Sync())
	d.must(file.Close())
}

// Sync makes all that has been written to the disk durable.
func (d *Disk) Sync() {
	dir, err := os.Open(d.Dir)
	d.must(err)
	d.must(unix.Syncfs(int(dir.Fd())))
	d.must(dir.Close())
}
