package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/runtime"
)

const (
	features, items = 8, 1000

	mostRequestBytes = 64 << 10
	scoreTime        = 2 * time.Second
	reloadTime       = 30 * time.Second
)

var tenantNames = []string{"alpha", "beta"}

// service does not change once it serves.
type service struct {
	runtime *runtime.Runtime
	logger  *slog.Logger
	scripts map[string]*bindings.Script // by tenant

	metrics  *prometheus.Registry
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	reloads  *prometheus.CounterVec
}

func newService(rt *runtime.Runtime, logger *slog.Logger) *service {
	metrics := prometheus.NewRegistry()
	add := promauto.With(metrics)
	return &service{
		runtime: rt, logger: logger, scripts: map[string]*bindings.Script{}, metrics: metrics,
		requests: add.NewCounterVec(prometheus.CounterOpts{Name: "score_requests_total", Help: "Requests, by HTTP status."}, []string{"tenant", "code"}),
		reloads:  add.NewCounterVec(prometheus.CounterOpts{Name: "score_reloads_total", Help: "Reloads of the script."}, []string{"tenant", "result"}),
		seconds: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "score_request_seconds", Help: "Time to answer a request.", Buckets: prometheus.ExponentialBuckets(25e-6, 4, 9),
		}, []string{"tenant"}),
	}
}

func (s *service) addTenant(ctx context.Context, name string, dev *runtime.Device, files fs.FS) error {
	script, err := bindings.Load(ctx, files, "score.lua", bindings.Options{
		Device: dev, Logger: s.logger,
		Globals: map[string]any{"FEATURES": features, "ITEMS": items, "WEIGHTS": weightsOf(name)},
	})
	if err != nil {
		return err
	}
	s.scripts[name] = script
	promauto.With(s.metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "score_device_used_bytes", Help: "Device memory in use.", ConstLabels: prometheus.Labels{"tenant": name},
	}, func() float64 {
		memory, _ := dev.Memory() // /healthz reports a lost device
		return float64(memory.Used)
	})
	info := dev.Info()
	s.logger.Info("tenant", "name", name, "device", info.Name, "backend", info.Backend, "compute_units", info.ComputeUnits)
	return nil
}

// weightsOf stands in for a tenant's trained model.
func weightsOf(tenant string) []float32 {
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(tenant))), 0))
	weights := make([]float32, items*features)
	for i := range weights {
		weights[i] = float32(random.NormFloat64())
	}
	return weights
}

func (s *service) close() error {
	var errs []error
	for _, script := range s.scripts {
		errs = append(errs, script.Close())
	}
	return errors.Join(append(errs, s.runtime.Close())...)
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	for name, script := range s.scripts {
		tenant := prometheus.Labels{"tenant": name}
		score := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.score(w, r, script) })
		mux.Handle("POST /score/"+name, promhttp.InstrumentHandlerCounter(s.requests.MustCurryWith(tenant),
			promhttp.InstrumentHandlerDuration(s.seconds.MustCurryWith(tenant), score)))
	}
	mux.HandleFunc("POST /reload", s.reload)
	mux.HandleFunc("GET /healthz", s.health)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
	// A web page in a browser on this machine can reach loopback too.
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, mostRequestBytes))
}

// answer lists the best items, the highest score first.
type answer struct {
	Items  []int32   `json:"items"`
	Scores []float32 `json:"scores"`
}

func (s *service) score(w http.ResponseWriter, r *http.Request, script *bindings.Script) {
	var request struct{ Features []float32 }
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("want a request of at most %d bytes", mostRequestBytes), http.StatusRequestEntityTooLarge)
		return
	}
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err == nil && len(request.Features) != features {
		err = fmt.Errorf("got %d features, want %d", len(request.Features), features)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	ctx, cancel := context.WithTimeout(r.Context(), scoreTime)
	defer cancel()
	reply, err := encode(script.Call(ctx, "score", request.Features))
	if err != nil {
		s.logger.Error("scoring failed", "path", r.URL.Path, "error", err)
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(append(reply, '\n')) // only a client that has left fails this
}

// encode checks the results, since a reload may bring a script that returns anything.
func encode(results []any, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	var a answer
	if len(results) == 2 {
		a.Scores, _ = results[0].([]float32)
		a.Items, _ = results[1].([]int32)
	}
	if a.Scores == nil || a.Items == nil {
		return nil, errors.New("the script must return an f32 buffer of scores and an i32 buffer of items")
	}
	return json.Marshal(a)
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, runtime.ErrTimeout):
		return http.StatusGatewayTimeout
	case errors.Is(err, runtime.ErrOutOfMemory), errors.Is(err, runtime.ErrDeviceLost), errors.Is(err, runtime.ErrCanceled):
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// reload leaves a tenant on its old version if the new one does not load.
func (s *service) reload(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), reloadTime)
	defer cancel()
	var errs []error
	for _, name := range tenantNames {
		result := "ok"
		if err := s.scripts[name].Reload(ctx); err != nil {
			result, errs = "failed", append(errs, fmt.Errorf("%s: %w", name, err))
		}
		s.reloads.WithLabelValues(name, result).Inc()
	}
	report(w, errors.Join(errs...), http.StatusUnprocessableEntity)
}

func (s *service) health(w http.ResponseWriter, _ *http.Request) {
	report(w, s.runtime.Health(), http.StatusServiceUnavailable)
}

func report(w http.ResponseWriter, err error, status int) {
	if err != nil {
		http.Error(w, err.Error(), status)
		return
	}
	fmt.Fprintln(w, "ok")
}
