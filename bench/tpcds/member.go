package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/mvd/mvd/internal/cluster"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/memory"
)

// member is a child's part in --cluster: a worker, or a server that runs scripts.
type member struct {
	// Temporal is empty for a server that works alone.
	Temporal, Queue, Exchange string
	Shares                    int
	Worker                    bool
	Scripts                   []string
}

// scriptTimes is what one script took.
type scriptTimes struct {
	Seconds float64
	handover
}

func (t task) takePart(ctx context.Context) (o outcome, err error) {
	settings := cluster.DefaultSettings()
	settings.Address, settings.Queue, settings.Exchange, settings.Shares = t.Member.Temporal, t.Member.Queue, t.Member.Exchange, t.Member.Shares
	settings.SpreadAbove = 0
	settings.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	config := engine.Config{Dir: t.Dir, Workers: t.Threads, Memory: memory.Size(t.MemoryLimit)}
	err = profiled(t.CPUProfile, func() (err error) {
		if t.Member.Worker {
			o.Tasks, err = work(ctx, settings, config)
		} else {
			o.Scripts, err = runScripts(ctx, settings, config, t.Member.Scripts)
		}
		return err
	})
	if err == nil {
		o.PeakMemoryBytes, err = peakMemory()
	}
	return o, err
}

// work is the worker of `mvd worker`. It prints a line when it is ready, and ends with its standard input.
func work(ctx context.Context, settings cluster.Settings, config engine.Config) (_ []taskCost, err error) {
	dir, remove, err := cluster.Scratch(config.Dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	config.Dir = dir
	runner, err := engine.OpenRunner(config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	settings.Log = slog.New(readyHandler{settings.Log.Handler()})
	metered := &meteredRunner{runner: runner}
	err = cluster.Serve(ctx, settings, metered)
	return metered.costs, err
}

// readyHandler tells the parent when a worker logs that it is ready.
type readyHandler struct{ slog.Handler }

func (readyHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h readyHandler) Handle(ctx context.Context, r slog.Record) error {
	switch {
	case r.Message == "worker ready":
		return json.NewEncoder(os.Stdout).Encode(r.Message)
	case h.Handler.Enabled(ctx, r.Level):
		return h.Handler.Handle(ctx, r)
	}
	return nil
}

// runScripts times scripts on the engine of `mvd serve`. With a cluster, each must use the workers.
func runScripts(ctx context.Context, settings cluster.Settings, config engine.Config, scripts []string) (all []scriptTimes, err error) {
	metered := &meteredCluster{}
	if settings.Address != "" {
		client, err := cluster.Open(ctx, settings, config.Dir)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		metered.Cluster, config.Cluster = client, metered
	}
	e, err := engine.Open(config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	session := e.NewSession(engine.SessionConfig{})
	defer session.Close()
	for _, script := range scripts {
		metered.restart()
		start := time.Now()
		for _, err := range session.Script(ctx, script) {
			if err != nil {
				return nil, err
			}
		}
		times := scriptTimes{time.Since(start).Seconds(), metered.restart()}
		if metered.failure != nil {
			return nil, fmt.Errorf("the workers failed: %w", metered.failure)
		} else if settings.Address != "" && times.Workflows == 0 {
			return nil, errors.New("the workers were given nothing to do")
		}
		all = append(all, times)
	}
	return all, nil
}
