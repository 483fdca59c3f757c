package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/failpoint"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, location string, timeout time.Duration) Bucket {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	b, err := Open(t.Context(), location, timeout)
	must(t, err)
	t.Cleanup(func() { b.Close() })
	return b
}

func content(data []byte) func(io.Writer) error {
	return func(w io.Writer) error { _, err := w.Write(data); return err }
}

func read(ctx context.Context, b Bucket, name string) ([]byte, error) {
	object, err := b.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(object)
}

func TestFolder(t *testing.T) {
	root := filepath.Join(t.TempDir(), "new", "blobs")
	testContract(t, open(t, root, time.Minute).Under("scope"))
	if left, _ := filepath.Glob(root + "/*/*"); len(left) > 0 {
		t.Error("left behind:", left)
	}
}

// GALE_TEST_S3 is the URL of a bucket that exists.
func TestS3(t *testing.T) {
	location := os.Getenv("GALE_TEST_S3")
	if location == "" || os.Getenv("AWS_ACCESS_KEY_ID") == "" {
		t.Skip("GALE_TEST_S3 and the AWS keys are not set")
	}
	testContract(t, open(t, location, time.Minute).Under("test.!"+rand.Text()))
}

func testContract(t *testing.T, b Bucket) {
	ctx := t.Context()
	large := make([]byte, 25<<20+1)
	_, _ = rand.Read(large)
	objects := map[string][]byte{"a/b/large": large, "a/empty": {}, "a-1": []byte("one"), "b": []byte("two")}
	must(t, b.Put(ctx, "b", content([]byte("replaced"))))
	for name, data := range objects {
		must(t, b.Put(ctx, name, content(data)))
	}
	failure := errors.New("the writer's own")
	for _, size := range []int{0, 100 << 10, len(large)} {
		for _, name := range []string{"b", "never"} {
			if err := b.Put(ctx, name, func(w io.Writer) error { return errors.Join(content(large[:size])(w), failure) }); !errors.Is(err, failure) {
				t.Error("a failed write gave", err)
			}
		}
	}
	for name, data := range objects {
		if got, err := read(ctx, b, name); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s has %d bytes, not %d: %v", name, len(got), len(data), err)
		}
	}
	for prefix, want := range map[string]string{"": "a-1 a/b/large a/empty b", "a": "a-1 a/b/large a/empty", "a/": "a/b/large a/empty", "a/e": "a/empty", "c/": ""} {
		if got, err := b.List(ctx, prefix); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q lists %v: %v", prefix, got, err)
		}
	}
	if _, err := b.Open(ctx, "never"); !errors.Is(err, fs.ErrNotExist) {
		t.Error("a missing object gave", err)
	}
	for _, name := range []string{"", "../up", "a/../../up", "/root", "a//b", "a/", ".pending/x"} {
		if b.Put(ctx, name, content(nil)) == nil || b.Delete(ctx, name) == nil {
			t.Errorf("%q passed for a name", name)
		}
	}

	// Each removal may take away the folder that another write is about to use.
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() (err error) {
			for j := 0; j < 20 && err == nil; j++ {
				name := fmt.Sprintf("busy/folder/%d", i)
				err = errors.Join(b.Put(ctx, name, content(nil)), b.Delete(ctx, name))
			}
			return err
		})
	}
	must(t, group.Wait())
	for name := range objects {
		must(t, errors.Join(b.Delete(ctx, name), b.Delete(ctx, name)))
	}
	if empty, err := b.Empty(ctx); !empty {
		t.Error("objects remain:", err)
	}
}

func TestAFolderIsDurableAndPrivate(t *testing.T) {
	root := filepath.Join(t.TempDir(), "blobs")
	var syncs []string
	defer failpoint.Set(func(step string) error {
		path, _ := filepath.Rel(root, strings.TrimPrefix(step, "blob sync "))
		if filepath.Dir(path) == pendingDir {
			path = "content"
		}
		if _, err := os.Stat(filepath.Join(root, "a/b/c")); err == nil {
			path += " after"
		}
		syncs = append(syncs, path)
		return nil
	})()
	must(t, open(t, root, time.Minute).Put(t.Context(), "a/b/c", content([]byte("data"))))
	if want := []string{"..", ".", "content", "a/b after", "a after", ". after"}; !slices.Equal(syncs, want) {
		t.Errorf("the syncs were %q", syncs)
	}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Mode().Perm()&0o077 != 0 || !info.IsDir() && info.Name() != "c") {
			t.Error(path, info.Mode())
		}
		return err
	}))
}

func TestWhatAKillLeavesInAFolderIsSwept(t *testing.T) {
	root := t.TempDir()
	abandoned, inUse := filepath.Join(root, pendingDir, "1"), filepath.Join(root, pendingDir, "2")
	must(t, errors.Join(os.Mkdir(filepath.Dir(inUse), 0o700), os.WriteFile(abandoned, nil, 0o600), os.WriteFile(inUse, nil, 0o600)))
	must(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-time.Hour)))
	must(t, open(t, root, time.Minute).Put(t.Context(), "a", content(nil)))
	if left, _ := filepath.Glob(filepath.Join(root, pendingDir, "*")); !slices.Equal(left, []string{inUse}) {
		t.Error(left)
	}
}

func TestAHungFolderTimesOut(t *testing.T) {
	b, release := open(t, t.TempDir(), 50*time.Millisecond), make(chan struct{})
	defer close(release)
	defer failpoint.Set(func(string) error { <-release; return errors.New("gone") })()
	if err := b.Put(t.Context(), "a", content(nil)); err == nil || !strings.Contains(err.Error(), "no progress for 50ms") {
		t.Error(err)
	}
}
