package report

import (
	"context"
	"encoding/json"
	"html"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/internal/testenv"
)

const (
	hostile      = "</title></svg><script>document.title='ran'</script><img src=x>\"'&amp; %s é\x00\x1b\n\xff\u202e"
	hostileShown = `</title></svg><script>document.title='ran'</script><img src=x>"'&amp; %s é\x00\x1b\n\xff\u202e`
)

// probe goes before the page's policy, which forbids scripts. It replaces the page
// with what the browser made of it.
const probe = `<script>document.currentScript.remove(); addEventListener("load", () => {
	const all = selector => [...document.querySelectorAll(selector)], one = selector => all(selector)[0];
	const texts = selector => all(selector).map(e => e.textContent);
	const plot = one(".ground").getBoundingClientRect();
	const place = e => {
		const r = e.getBoundingClientRect();
		return [(r.left - plot.left) / plot.width, (r.right - plot.left) / plot.width,
			(plot.bottom - r.bottom) / plot.height, (plot.bottom - r.top) / plot.height];
	};
	const seen = {
		Title: document.title, Summary: one("#summary").textContent, Background: getComputedStyle(document.body).backgroundColor,
		Boxes: all(".box").map(place), Marked: all(".box.holder").map(e => e.id), Peak: place(one("#peak line"))[0],
		Sizes: texts("#sizes b"), Holders: texts("#holders td:first-child"), Groups: texts("#groups td"),
		Resident: texts("#resident td:first-child"), Nodes: texts("#nodes td:nth-child(2)"),
		Elements: all("*").length, Overflows: document.documentElement.scrollWidth > innerWidth,
	};
	all("[name=zoom]").pop()?.click();
	seen.Zoom = one(".ground").getBoundingClientRect().width / plot.width;
	document.body.textContent = JSON.stringify(seen);
})</script>`

// rendered is the probe's result. Places are shares of the plot: left, right,
// bottom and top.
type rendered struct {
	Title, Summary, Background                      string
	Boxes                                           [][4]float64
	Marked, Sizes, Holders, Groups, Resident, Nodes []string
	Peak, Zoom                                      float64
	Elements                                        int
	Overflows                                       bool
}

func browse(t *testing.T, g *Graph, flags ...string) (seen rendered) {
	t.Helper()
	chromium, dir := testenv.Tool(t, "chromium", "install Debian's chromium"), t.TempDir()
	path := filepath.Join(dir, "report.html")
	if err := os.WriteFile(path, []byte(strings.Replace(render(t, g), `<meta http-equiv`, probe+`<meta http-equiv`, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+filepath.Join(dir, "profile"), "--window-size=1200,900", "--dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, chromium, append(flags, (&url.URL{Scheme: "file", Path: path}).String())...)
	cmd.Stderr, cmd.WaitDelay = &stderr, 10*time.Second
	dom, err := cmd.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &stderr)
	}
	_, body, _ := strings.Cut(string(dom), "<body>")
	body, _, _ = strings.Cut(body, "</body>")
	if err := json.Unmarshal([]byte(html.UnescapeString(body)), &seen); err != nil {
		t.Fatalf("%v in %.300s\n%s", err, body, &stderr)
	}
	if seen.Overflows || len(seen.Boxes) != len(g.Temps) || len(seen.Nodes) != len(g.Nodes) {
		t.Fatalf("got %d boxes and %d nodes, want %d and %d; too wide: %t", len(seen.Boxes), len(seen.Nodes), len(g.Temps), len(g.Nodes), seen.Overflows)
	}
	nodes, size := float64(len(g.Nodes)), float64(g.RefreshableSize)
	for i, tensor := range g.Temps {
		want := [4]float64{float64(tensor.Start) / nodes, float64(tensor.Stop) / nodes, float64(tensor.Offset) / size, float64(tensor.Offset+tensor.Size) / size}
		if !slices.EqualFunc(seen.Boxes[i][:], want[:], near) {
			t.Fatalf("box %d is at %v, want %v", i, seen.Boxes[i], want)
		}
	}
	return seen
}

func near(a, b float64) bool { return math.Abs(a-b) < 0.002 }

func TestInBrowser(t *testing.T) {
	seen := browse(t, small())
	for want, got := range map[string][]string{
		"t1,t2,t3": seen.Marked, "c,b,d": seen.Holders, "w,cache": seen.Resident, "embed,mix,widen,sum": seen.Nodes,
		"3 KiB,2 KiB,1.75 KiB,2.5 KiB,1 KiB,4 KiB": seen.Sizes, "rgb(255, 255, 255)": {seen.Background},
		"The peak is 1.75 KiB at node 2 (widen), held by 3 tensors. The largest is c, with 57.1% of it.": {seen.Summary},
	} {
		if strings.Join(got, ",") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if !near(seen.Peak, 2.5/4) {
		t.Errorf("the peak is marked at %v, want the middle of node 2", seen.Peak)
	}

	long := strings.Repeat("w", 500)
	dark := browse(t, named(hostile+long), "--blink-settings=preferredColorScheme=0")
	if dark.Elements != seen.Elements+4*2-3 || dark.Background != "rgb(20, 24, 29)" {
		t.Errorf("got %d elements on %s, want %d and the operands' on a dark page", dark.Elements, dark.Background, seen.Elements)
	}
	for _, got := range slices.Concat(dark.Holders, dark.Resident, dark.Nodes, []string{strings.TrimSuffix(dark.Title, ": memory")}) {
		if got != hostileShown+long {
			t.Errorf("got the name %q, want %q", got, hostileShown+long)
		}
	}
}

func TestLargeGraphInBrowser(t *testing.T) {
	seen := browse(t, large(10_000))
	if got, want := strings.Join(seen.Groups, ","), ",f32[64],2.44 MiB,100%,10000"; got != want || len(seen.Holders) != 10_000 || math.Round(seen.Zoom) != 64 {
		t.Errorf("got the groups %q, %d holders and the zoom %v; want %q, 10000 and 64", got, len(seen.Holders), seen.Zoom, want)
	}
}
