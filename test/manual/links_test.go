package manual

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range pages() {
		for _, link := range p.links {
			to, err := url.Parse(link.text)
			if err != nil {
				t.Errorf("%s: %v", link.place(), err)
				continue
			}
			if to.IsAbs() {
				continue
			}
			target := p.path
			if to.Path != "" {
				target = path.Join(path.Dir(p.path), to.Path)
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s: %v", link.place(), err)
			} else if to.Fragment != "" && !slices.Contains(readPage(target).anchors, to.Fragment) {
				t.Errorf("%s: %s has no heading #%s", link.place(), target, to.Fragment)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	links := readPage("README.md").links
	for _, p := range pages() {
		linked := slices.ContainsFunc(links, func(link excerpt) bool { return strings.HasPrefix(link.text, p.path) })
		if !linked && p.path != "README.md" {
			t.Errorf("add %s to the README's table", p.path)
		}
	}
}
