// Command service is an example of gorun in an HTTP service. Two tenants share one
// card, each on a virtual device of its own, and a Lua script scores their requests.
//
//	go run ./scripts/service [-port 8080] [-dir scripts/service]
//	curl 127.0.0.1:8080/score/alpha -d '{"features": [1, 2, 3, 4, 5, 6, 7, 8]}'
//	curl 127.0.0.1:8080/reload -X POST
//	curl 127.0.0.1:8080/healthz
//	curl 127.0.0.1:8080/metrics
//
// It listens on loopback alone, and has no authentication. GORUN_BACKEND chooses
// the back end. With -dir it reads score.lua from there, so that a reload sees edits.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/runtime"
)

//go:embed score.lua
var embedded embed.FS

func main() {
	port := flag.Int("port", 8080, "the port on 127.0.0.1; 0 picks a free one")
	dir := flag.String("dir", "", "read score.lua from this directory, in place of the built-in copy")
	flag.Parse()
	if err := start(*port, *dir); err != nil {
		fmt.Fprintln(os.Stderr, "service:", err)
		os.Exit(1)
	}
}

func start(port int, dir string) error {
	var files fs.FS = embedded
	if dir != "" {
		files = os.DirFS(dir)
	}
	environment, err := config.Environment()
	if err != nil {
		return err
	}
	cfg, err := config.Default().Apply(environment)
	if err != nil {
		return err
	}
	listener, err := listen(port)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return serve(ctx, listener, cfg, files, slog.Default())
}

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
}

// serve answers requests until ctx ends, and then lets those in flight finish.
func serve(ctx context.Context, listener net.Listener, cfg config.Config, files fs.FS, logger *slog.Logger) (err error) {
	defer listener.Close()
	rt, err := openCard(cfg, logger)
	if err != nil {
		return err
	}
	s := newService(rt, logger)
	defer func() { err = errors.Join(err, s.close()) }()
	for i, name := range tenantNames {
		if err := s.addTenant(ctx, name, rt.Devices()[i], files); err != nil {
			return err
		}
	}

	server := &http.Server{Handler: s.routes(), ReadTimeout: 10 * time.Second, WriteTimeout: 2 * reloadTime}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	logger.Info("listening", "url", "http://"+listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	return errors.Join(server.Shutdown(grace), server.Close())
}

// openCard gives each tenant a virtual device with its own memory limit, and with
// its own multiprocessors where the back end can enforce that.
func openCard(cfg config.Config, logger *slog.Logger) (*runtime.Runtime, error) {
	divided := func(computeFraction float64) (*runtime.Runtime, error) {
		cfg.VirtualPerPhysical, cfg.MemoryFraction, cfg.PartitionCompute, cfg.VirtualDevices = 0, 0, false, nil
		for range tenantNames {
			cfg.VirtualDevices = append(cfg.VirtualDevices, config.VirtualDevice{MemoryLimit: 256 << 20, ComputeFraction: computeFraction})
		}
		return runtime.Open(cfg, runtime.WithLogger(logger))
	}
	rt, err := divided(1 / float64(len(tenantNames)))
	if errors.Is(err, runtime.ErrUnsupported) {
		logger.Info("the tenants share the card's compute units", "reason", err)
		return divided(0)
	}
	return rt, err
}
