package browsertest

import (
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/heapprofiler"
	"github.com/chromedp/cdproto/memory"
	"github.com/chromedp/chromedp"
	"github.com/samber/lo"
)

func TestEmptyThenDisconnectedThenFinished(t *testing.T) {
	b := newTab(t)
	s := newShop(t).follow()
	b.open(s.page())
	b.shows("#state, #top-empty", "Running", "No rows yet.")
	b.screenshot("empty")
	b.click(`[data-view="letters"]`)
	b.shows("#letter-grid .empty", "No dead letters.")
	b.click(`[data-view="overview"]`)

	s.add(orders(3, "acme", 0)...)
	b.shows("#bars .value", "3")
	lo.Must0(s.Close())
	b.shows("#state, #bars .value", "Disconnected", "3")
	b.mentions("#alerts", "These figures are from")
	b.screenshot("disconnected")

	s.add(orders(2, "acme", 0)...)
	s.start()
	b.shows("#state, #bars .value", "Finished", "5")
	b.mentions("#graph-note", "the whole run")
	b.screenshot("finished")
}

func TestAFailingSinkIsNamedUntilItRecovers(t *testing.T) {
	b := newTab(t)
	s := newShop(t, orders(1, "acme", 0)...)
	s.sinkDown.Store(true)
	b.open(s.follow().page() + "#view=components")
	b.mentions("#alerts strong", "Sink ledger is failing.")
	b.mentions("#sink-grid td", "the <b>ledger</b> is locked")
	b.screenshot("sink")
	s.sinkDown.Store(false)
	b.shows("#state, #alerts p", "Running")
}

func TestThemesAndAPhone(t *testing.T) {
	b := newTab(t)
	s := newShop(t, append(orders(2, lo.RandomString(300, lo.LettersCharset), 0), orders(1, "acme", 0)[0], "{")...).follow()
	b.open(s.page())
	b.shows("#bars .value", "2", "1")
	b.shows("[data-theme=light] h1", "orders")
	b.prefer("dark")
	b.shows("[data-theme=dark] h1", "orders")
	dark := eval[string](b, `getComputedStyle(document.body).backgroundColor`)
	b.click("#theme")
	b.shows("[data-theme=light] h1", "orders")
	if light := eval[string](b, `getComputedStyle(document.body).backgroundColor`); light == dark {
		t.Errorf("both themes are %s", light)
	}

	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateTouch))
	for view, content := range map[string]string{"overview": ".node", "components": "td", "tables": "td", "letters": "td"} {
		b.click(`[data-view="` + view + `"]`)
		b.mentions("#"+view+" "+content, "")
		b.fitsAPhone(view)
	}
}

func TestPollsLeaveNothingBehind(t *testing.T) {
	b := newTab(t)
	s := newShop(t, append(orders(3, "acme", 0), "{")...).follow()
	b.open(s.page())
	b.shows("#bars .value", "3")
	b.shows(".plot", "", "")
	// Each poll goes to the next view, and the next poll follows at once.
	const hurry = `new Promise(done => {
		const later = window.plainTimeout ??= setTimeout.bind(window), views = ["components", "tables", "letters", "overview"];
		let polls = 0;
		window.setTimeout = poll => {
			location.hash = "view=" + views[polls++ % views.length];
			if (polls < 60) return later(poll);
			window.setTimeout = later;
			later(poll, 1000);
			later(done, 0, true);
		};
	})`
	census := func() memory.GetDOMCountersResult {
		eval[bool](b, hurry)
		b.shows("#overview #bars .value", "3")
		lo.Must(chromedp.Call(b.ctx, heapprofiler.CollectGarbage, cdp.Empty{}))
		return lo.Must(chromedp.Call(b.ctx, memory.GetDOMCounters, cdp.Empty{}))
	}
	// A table's page may or may not be there at the time.
	if before, after := census(), census(); after.Nodes > before.Nodes+40 || after.JsEventListeners > before.JsEventListeners {
		t.Errorf("from %+v to %+v", before, after)
	}

	const aDay = `import("./js/pulse.js").then(async ({Pulse}) => {
		const topology = await (await fetch("api/topology")).json(), pulse = new Pulse(), now = Date.now;
		for (let second = 0; second < 86400; second += 5) {
			Date.now = () => second * 1000;
			pulse.add({...topology, uptime_seconds: second});
		}
		Date.now = now;
		return pulse.history.length;
	})`
	if kept := eval[int](b, aDay); kept != 600/5 {
		t.Errorf("%d samples are kept after a day", kept)
	}
}
