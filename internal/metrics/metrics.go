// Package metrics exports the server's state to Prometheus.
//
// Refreshes are counted from the history, so those of other processes count too.
// A scrape reads the state directory and memory, and never waits for the lake.
package metrics

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/health"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/spread"
)

// Scheduler is the part of [scheduler.Scheduler] that reports on views.
type Scheduler interface {
	Status() []scheduler.ViewStatus
}

// Config holds what is measured.
type Config struct {
	Engine    *engine.Engine
	Scheduler Scheduler
	Health    *health.Monitor
	Version   string
	// Connections, if set, counts the open SQL connections.
	Connections func() int
}

// Metrics is a registry of its own, and the handler that serves it.
type Metrics struct {
	http.Handler

	registry  *prometheus.Registry
	queries   *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

// New returns metrics whose counters start from now.
func New(c Config) *Metrics {
	m := &Metrics{
		queries: counter("mvd_queries_total", "Statements that have ended.", "protocol", "outcome"),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mvd_query_duration_seconds", Help: "How long statements took.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}, []string{"protocol"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.queries, m.durations, &state{c, newRefreshes(context.Background(), c.Engine.Store)},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "mvd_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": c.Version},
		}, func() float64 { return 1 }))
	counts := &c.Engine.Rewrites
	for outcome, count := range map[string]*atomic.Int64{
		"answered": &counts.Answered, "stale": &counts.Stale, "abandoned": &counts.Abandoned, "unanswered": &counts.Unanswered,
	} {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "mvd_rewrites_total", Help: "Queries on base tables, by whether views answered them.", ConstLabels: prometheus.Labels{"outcome": outcome},
		}, func() float64 { return float64(count.Load()) }))
	}
	if c.Connections != nil {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "mvd_sql_connections", Help: "Open connections of SQL clients."},
			func() float64 { return float64(c.Connections()) }))
	}
	m.registry, m.Handler = registry, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

// WatchWorkflows adds the metrics of a server that has a cluster.
func (m *Metrics) WatchWorkflows(counts *spread.Counts) {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "mvd_workflows_running", Help: "Workflows that the server is waiting for."},
		func() float64 { return float64(counts.Running.Load()) }))
	for outcome, count := range map[string]*atomic.Int64{"success": &counts.Done, "failed": &counts.Failed, "canceled": &counts.Canceled} {
		m.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "mvd_workflows_total", Help: "Work offered to workers, by how it ended.", ConstLabels: prometheus.Labels{"outcome": outcome},
		}, func() float64 { return float64(count.Load()) }))
	}
}

// Observe returns a function that counts the statements of one protocol.
func (m *Metrics) Observe(protocol string) func(engine.Outcome) {
	outcome := func(name string) prometheus.Counter { return m.queries.WithLabelValues(protocol, name) }
	success, failed, canceled, duration := outcome("success"), outcome("failed"), outcome("canceled"), m.durations.WithLabelValues(protocol)
	return func(o engine.Outcome) {
		duration.Observe(o.Duration.Seconds())
		switch {
		case o.Err == nil:
			success.Inc()
		case engine.SQLState(o.Err) == fault.Canceled:
			canceled.Inc()
		default:
			failed.Inc()
		}
	}
}

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}
