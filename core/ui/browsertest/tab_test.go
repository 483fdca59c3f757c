package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/samber/lo"
)

// patience allows for a machine under load.
const patience = 2 * time.Minute

// A tab is a page in a browser of its own.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab makes the test parallel, and fails it if a page throws, or breaks its Content-Security-Policy.
func newTab(t *testing.T) *tab {
	t.Helper()
	name := os.Getenv("GALE_TEST_BROWSER")
	if name == "" {
		t.Skip("set GALE_TEST_BROWSER=chromium to test in a browser")
	}
	t.Parallel()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("GALE_TEST_BROWSER: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || strings.Contains(m.Text, "Content Security Policy") && !strings.Contains(m.Text, "frame-ancestors") {
				t.Errorf("%s:%d: %s", m.URL, m.Line+1, m.Text)
			}
		}
	}()
	t.Cleanup(func() {
		stopTab()
		stopBrowser()
		<-done
	})
	b := &tab{t, ctx}
	b.do(chromedp.EmulateViewport(1440, 900))
	b.prefer("light")
	return b
}

func (b *tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	b.check(chromedp.Do(ctx, steps...))
}

func (b *tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) pick(menu, choice string) {
	b.t.Helper()
	eval[bool](b, fmt.Sprintf(`{ const m = document.querySelector(%q); m.value = %q; m.dispatchEvent(new Event("change")) }`, menu, choice))
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	b.check(err)
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := tryEval[T](b, script)
	b.check(err)
	return value
}

func tryEval[T any](b *tab, script string) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func textsScript(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector)
}

// texts returns the text of each visible match.
func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, textsScript(selector))
}

func (b *tab) await(selector string, want any, holds func(texts []string) bool) {
	b.t.Helper()
	var got []string
	var err error
	for deadline, tick := time.Now().Add(patience), time.Tick(50*time.Millisecond); time.Now().Before(deadline); <-tick {
		// A script fails if a click has just begun to lead to another page.
		got, err = tryEval[[]string](b, textsScript(selector))
		if err == nil && holds(got) {
			return
		}
	}
	b.t.Fatalf("%s shows %q (error: %v), want %q", selector, got, err, want)
}

// shows waits until the visible matches have exactly these texts.
func (b *tab) shows(selector string, want ...string) {
	b.t.Helper()
	b.await(selector, want, func(got []string) bool { return slices.Equal(got, want) })
}

// mentions waits until a visible match has this in its text.
func (b *tab) mentions(selector, want string) {
	b.t.Helper()
	b.await(selector, want, func(got []string) bool {
		return lo.SomeBy(got, func(text string) bool { return strings.Contains(text, want) })
	})
}

func (b *tab) fitsAPhone(view string) {
	b.t.Helper()
	if width := eval[int](b, `document.documentElement.scrollWidth`); width > 360 {
		b.t.Errorf("%s is %d pixels wide", view, width)
	}
	b.screenshot("phone-" + view)
}

func (b *tab) screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("GALE_TEST_SCREENSHOTS"); dir != "" {
		eval[bool](b, `Promise.allSettled(document.getAnimations().map(a => a.finished)).then(() => true)`)
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.check(err)
		b.check(os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644))
	}
}
