package manual

import (
	"archive/zip"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// releaseArchive has the first release's pages for users and its examples, without those
// tests that import its internal packages. It must never change. It was made by:
//
//	git archive --format=zip -9 3da1dc5 README.md 'docs/*.md' examples internal/manual/testdata/context.go \
//		':!docs/architecture.md' ':!docs/testing.md' ':!examples/kubernetes' \
//		':!examples/topn/main_test.go' ':!examples/corewordcount/main_test.go'
const releaseArchive = "testdata/release-1.zip"

// releasedPackages are those whose names that release's pages show.
var releasedPackages = []string{
	"batch", "batch/format", "batch/format/avro", "batch/format/protobuf", "batch/format/registry",
	"coordinator",
	"core", "core/cluster", "core/cluster/client", "core/cluster/dashboard", "core/coretest",
	"core/drpc", "core/multilang", "core/patterns", "core/ui",
	"kafka", "ops",
	"trident", "trident/file", "trident/file/parquet", "trident/sqlsink", "trident/tridenttest",
}

// An upgrade is a step that the changelog asks of one of the release's programs. No other may be needed.
type upgrade struct {
	// announcement is the changelog's words for it.
	announcement string
	file         string
	// replacements has old and new text in turn.
	replacements []string
}

var upgrades = []upgrade{
	{
		announcement: "A test that closes windows with rows from the future must move its clock",
		file:         "examples/revenue/main_test.go",
		replacements: []string{"\torders.Feed(acme(10,", "\th.Advance(2 * time.Minute)\n\torders.Feed(acme(10,"},
	},
}

// A release has the archive's files by their paths, after the upgrades.
type release map[string]string

func openRelease(t *testing.T) release {
	archive := lo.Must(zip.OpenReader(releaseArchive))
	defer archive.Close()
	r := release{}
	for _, file := range archive.File {
		if !file.FileInfo().IsDir() {
			r[file.Name] = string(lo.Must(fs.ReadFile(archive, file.Name)))
		}
	}
	changelog := string(lo.Must(os.ReadFile(filepath.Join(root, "CHANGELOG.md"))))
	for _, u := range upgrades {
		if !strings.Contains(changelog, u.announcement) {
			t.Errorf("%s is changed for this test, but the changelog does not say %q", u.file, u.announcement)
		}
		r[u.file] = strings.NewReplacer(u.replacements...).Replace(r[u.file])
	}
	return r
}

// page has "release-1" in its path, so that no one looks for a fault in today's page.
func (r release) page(name string) page { return parsePage("release-1/"+name, []byte(r[name])) }

func TestTheFirstReleasesManualStillHolds(t *testing.T) {
	r := openRelease(t)
	var pages []page
	for name := range r {
		if path.Ext(name) == ".md" {
			pages = append(pages, r.page(name))
		}
	}
	if len(pages) < 20 {
		t.Fatalf("found only %d pages", len(pages))
	}

	// A name must still be in the package of the same path, and not merely in one of the same name.
	l := compiled()
	l.public = map[string]*types.Package{}
	for _, folder := range releasedPackages {
		pkg, err := l.Import(module + "/" + folder)
		if err != nil {
			t.Fatalf("%s: %v", folder, err)
		}
		l.public[path.Base(folder)] = pkg
	}
	l.checkBlocks(t, pages, []byte(r["internal/manual/testdata/context.go"]))
	l.checkNames(t, pages)
}
