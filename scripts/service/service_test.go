package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
)

const request = `{"features": [1, -2, 3, 4, 0.5, 6, 7, 8]}`

// client talks to a service that the test has started.
type client struct {
	t       *testing.T
	address string
	dir     string
	stop    context.CancelFunc
}

func startService(t *testing.T, cfg config.Config) *client {
	rig.Open(t, cfg) // it skips the test without the back end
	listener := rig.Must(listen(0))
	ctx, stop := context.WithCancel(t.Context())
	c, done := &client{t, listener.Addr().String(), t.TempDir(), stop}, make(chan error)
	c.edit("", "")
	go func() {
		done <- serve(ctx, listener, cfg, os.DirFS(c.dir), slog.New(slog.NewTextHandler(t.Output(), nil)))
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return c
}

// edit writes the built-in script, with one change, where the service reads it.
func (c *client) edit(from, to string) {
	source := strings.Replace(string(rig.Must(embedded.ReadFile("score.lua"))), from, to, 1)
	rig.Check(os.WriteFile(filepath.Join(c.dir, "score.lua"), []byte(source), 0o644))
}

func (c *client) expect(method, path, body string, status int, parts ...string) string {
	c.t.Helper()
	r := rig.Must(http.NewRequestWithContext(c.t.Context(), method, "http://"+c.address+path, strings.NewReader(body)))
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		c.t.Error(err)
		return ""
	}
	defer response.Body.Close()
	text := string(rig.Must(io.ReadAll(response.Body)))
	if response.StatusCode != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		c.t.Errorf("%s %s: got %d and %q, want %d and %q", method, path, response.StatusCode, text, status, parts)
	}
	return text
}

// scores compares a tenant's answer with the same arithmetic in Go.
func (c *client) scores(tenant string, top int) {
	c.t.Helper()
	var input struct{ Features []float64 }
	rig.Check(json.Unmarshal([]byte(request), &input))
	var meanSquare float64
	for _, x := range input.Features {
		meanSquare += x * x / features
	}
	scores, best := make([]float64, items), make([]int32, items)
	for i, w := range weightsOf(tenant) {
		scores[i/features] += float64(w) * input.Features[i%features] / math.Sqrt(meanSquare)
		best[i/features] = int32(i / features)
	}
	slices.SortFunc(best, func(a, b int32) int { return cmp.Compare(scores[b], scores[a]) })

	var got answer
	err := json.Unmarshal([]byte(c.expect("POST", "/score/"+tenant, request, http.StatusOK)), &got)
	near := func(score float32, item int32) bool { return math.Abs(float64(score)-scores[item]) < 1e-4 }
	if err != nil || !slices.Equal(got.Items, best[:top]) || !slices.EqualFunc(got.Scores, got.Items, near) {
		c.t.Errorf("%s: got %v and %v, want the items %v", tenant, got, err, best[:top])
	}
}

func TestTheServiceAnswers(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		c := startService(t, cfg)
		c.expect("GET", "/healthz", "", http.StatusOK, "ok")
		var callers sync.WaitGroup
		for i := range 16 {
			callers.Go(func() { c.scores(tenantNames[i%2], 5) })
		}
		callers.Wait()

		c.expect("POST", "/score/gamma", request, http.StatusNotFound)
		c.expect("POST", "/score/alpha", `{"features": [1]}`, http.StatusBadRequest, "got 1 features, want 8")
		c.expect("POST", "/score/alpha", "{", http.StatusBadRequest)
		c.expect("POST", "/score/alpha", request+strings.Repeat(" ", mostRequestBytes), http.StatusRequestEntityTooLarge)

		c.edit("TOP = 5", "TOP = = 2")
		c.expect("POST", "/reload", "", http.StatusUnprocessableEntity, "score.lua:7")
		c.scores("beta", 5)
		c.edit("score = score", "score = function() return 1 end")
		c.expect("POST", "/reload", "", http.StatusOK)
		c.expect("POST", "/score/alpha", request, http.StatusInternalServerError, "must return")
		c.edit("TOP = 5", "TOP = 2")
		c.expect("POST", "/reload", "", http.StatusOK)
		c.scores("beta", 2)

		c.expect("GET", "/metrics", "", http.StatusOK,
			`score_requests_total{code="200",tenant="beta"} 10`, `score_requests_total{code="413",tenant="alpha"} 1`,
			`score_reloads_total{result="failed",tenant="alpha"} 1`, `score_request_seconds_count{tenant="beta"} 10`,
			fmt.Sprintf(`score_device_used_bytes{tenant="alpha"} %d`, 4*features*(items+1)))
	})
}

func TestShutdownLetsARequestFinish(t *testing.T) {
	c := startService(t, config.Config{Backend: "cpu"})
	if !strings.HasPrefix(c.address, "127.0.0.1:") {
		t.Fatalf("the service listens on %s, want loopback", c.address)
	}
	connection := rig.Must(net.Dial("tcp", c.address))
	defer connection.Close()
	replies := bufio.NewReader(connection)
	expect := func(status int) {
		t.Helper()
		if response, err := http.ReadResponse(replies, nil); err != nil || response.StatusCode != status {
			t.Fatalf("got %v and %v, want the status %d", response, err, status)
		}
	}
	fmt.Fprintf(connection, "POST /score/alpha HTTP/1.1\r\nHost: %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", c.address, len(request))
	expect(http.StatusContinue) // the handler has started

	c.stop()
	for other, err := net.Dial("tcp", c.address); err == nil; other, err = net.Dial("tcp", c.address) {
		other.Close()
		time.Sleep(time.Millisecond)
	}
	fmt.Fprint(connection, request)
	expect(http.StatusOK)
}
