//go:build linux

package console_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"

	"slipway.dev/slipway/internal/source/sourcetest"
)

// stopwatch notes when a page has its rows drawn, its scripts run and its live connection open.
const stopwatch = `
	window.usable = new Promise((done) => new MutationObserver((_, observer) => {
		if (document.getElementById("connection")?.textContent !== "Live" || !document.querySelector("#apps .name")) return;
		observer.disconnect();
		requestAnimationFrame(() => setTimeout(() => done(performance.now())));
	}).observe(document, {childList: true, subtree: true}));`

// timedSearch types a name, and yields the time until it is the one row on the screen.
const timedSearch = `new Promise((done) => {
	const began = performance.now();
	document.addEventListener("console:updated", () => {
		if (document.querySelectorAll("#apps .name").length === 1) requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
	});
	search.value = "app-0777";
	search.dispatchEvent(new Event("input", {bubbles: true}));
})`

// BenchmarkList opens the list of 1,000 synced applications with an empty browser cache. It fails past 1 s or 300 KB.
func BenchmarkList(b *testing.B) {
	const apps, loads = 1000, 9
	s, _ := newSite(b, "--no-node")
	folders := files{}
	var manifests strings.Builder
	for i := range apps {
		name := fmt.Sprintf("app-%04d", i)
		folders[name+"/all.yaml"] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}", name)
		// Every tenth is left unsynced, so the first page is of rows that have a reason to show.
		policy := "automated: {}"
		if i%10 == 0 {
			policy = ""
		}
		manifests.WriteString(s.application(name, "bench", name, policy))
	}
	sourcetest.NewRepo(b, s.root, "bench").Commit(folders)
	s.Apply(b, manifests.String())
	browser := s.admin
	browser.sees("#sync-Synced", "900")
	browser.sees("#health-Missing", "100")
	browser.sees("#health-Healthy", "900")
	browser.looks("thousand")
	call(browser, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: stopwatch})

	var usable, searched, size []float64
	for range loads {
		call(browser, network.ClearBrowserCache, cdp.Empty{})
		browser.open("/applications")
		usable = append(usable, evaluate[float64](browser, `usable`))
		size = append(size, evaluate[float64](browser, `performance.getEntries().reduce((sum, e) => sum + (e.transferSize ?? 0), 0) / 1000`))
		searched = append(searched, evaluate[float64](browser, "%s", timedSearch))
	}
	slices.Sort(usable)
	slices.Sort(searched)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(usable[loads/2], "usable-ms")
	b.ReportMetric(usable[loads-1], "worst-usable-ms")
	b.ReportMetric(searched[loads/2], "search-ms")
	b.ReportMetric(slices.Max(size), "first-load-KB")
	if usable[loads/2] > 1000 || slices.Max(size) > 300 {
		b.Errorf("the list is usable after %.0f ms and its first load is %.0f KB", usable[loads/2], slices.Max(size))
	}
}
