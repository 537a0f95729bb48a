package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// clusterResult is what --cluster measured. docs/benchmark.md defines its fields.
type clusterResult struct {
	Files        int      `json:"files"`
	Rows         int64    `json:"rows"`
	ParquetBytes int64    `json:"parquet_bytes"`
	Overhead     overhead `json:"overhead"`
	// Builds has each setup's run of the median time, whole, so that its parts add up.
	Builds            []clusterBuild `json:"builds"`
	Speedup           float64        `json:"speedup,omitempty"`
	LocalSpeedup      float64        `json:"local_speedup,omitempty"`
	CPURatio          float64        `json:"cpu_ratio,omitempty"`
	CPUSecondsPerFile float64        `json:"cpu_seconds_per_file,omitempty"`
	CPUSecondsPerGB   float64        `json:"cpu_seconds_per_gb,omitempty"`
	Runs              []clusterBuild `json:"runs"`
	verdict
}

// overhead has the median times of creating a view of a few rows.
type overhead struct {
	LocalSeconds    float64 `json:"local_seconds"`
	SpreadSeconds   float64 `json:"spread_seconds"`
	WorkflowSeconds float64 `json:"workflow_seconds"`
}

// clusterBuild is one build of the views.
type clusterBuild struct {
	Name                  string      `json:"name"`
	Pinned                bool        `json:"pinned"`
	Seconds               float64     `json:"seconds"`
	PlanSeconds           float64     `json:"plan_seconds,omitempty"`
	WorkflowSeconds       float64     `json:"workflow_seconds,omitempty"`
	FetchSeconds          float64     `json:"fetch_seconds,omitempty"`
	CommitSeconds         float64     `json:"commit_seconds,omitempty"`
	ServerCPUSeconds      float64     `json:"server_cpu_seconds"`
	WorkerCPUSeconds      float64     `json:"worker_cpu_seconds,omitempty"`
	TemporalCPUSeconds    float64     `json:"temporal_cpu_seconds,omitempty"`
	Workflows             int         `json:"workflows,omitempty"`
	Shares                int         `json:"shares,omitempty"`
	Rounds                []roundCost `json:"rounds,omitempty"`
	ExchangeBytes         int64       `json:"exchange_bytes,omitempty"`
	FetchedBytes          int64       `json:"fetched_bytes,omitempty"`
	StateBytes            int64       `json:"state_bytes"`
	ServerPeakMemoryBytes int64       `json:"server_peak_memory_bytes"`
	WorkerPeakMemoryBytes int64       `json:"worker_peak_memory_bytes,omitempty"`
	LocalViews            []string    `json:"local_views,omitempty"`
}

// roundCost sums up the tasks of a round.
type roundCost struct {
	Tasks          int     `json:"tasks"`
	Seconds        float64 `json:"seconds"`
	LongestSeconds float64 `json:"longest_seconds"`
	CPUSeconds     float64 `json:"cpu_seconds"`
	SentBytes      int64   `json:"sent_bytes"`
}

// build sums up an execution of one script.
func (e execution) build(name string) clusterBuild {
	s := e.server.Scripts[0]
	b := clusterBuild{
		Name: name, Pinned: e.pinned, Seconds: s.Seconds, PlanSeconds: s.PlanSeconds, WorkflowSeconds: s.WorkflowSeconds, FetchSeconds: s.FetchSeconds,
		ServerCPUSeconds: e.server.CPUSeconds, TemporalCPUSeconds: e.temporalCPUSeconds,
		Workflows: s.Workflows, Shares: s.Shares, FetchedBytes: s.FetchedBytes, ServerPeakMemoryBytes: e.server.PeakMemoryBytes,
	}
	if s.Workflows > 0 {
		b.CommitSeconds = s.Seconds - s.PlanSeconds - s.WorkflowSeconds - s.FetchSeconds
	}
	for _, w := range e.workers {
		b.WorkerCPUSeconds += w.CPUSeconds
		b.WorkerPeakMemoryBytes = max(b.WorkerPeakMemoryBytes, w.PeakMemoryBytes)
		for _, t := range w.Tasks {
			for len(b.Rounds) <= t.Round {
				b.Rounds = append(b.Rounds, roundCost{})
			}
			r := &b.Rounds[t.Round]
			*r = roundCost{r.Tasks + 1, r.Seconds + t.Seconds, max(r.LongestSeconds, t.Seconds), r.CPUSeconds + t.CPUSeconds, r.SentBytes + t.SentBytes}
			b.ExchangeBytes += t.SentBytes
		}
	}
	return b
}

func (b clusterBuild) cpuSeconds() float64 {
	return b.ServerCPUSeconds + b.WorkerCPUSeconds + b.TemporalCPUSeconds
}

// add takes in a build, and works out the medians and the ratios again.
func (r *clusterResult) add(b clusterBuild, v verdict) {
	r.Runs, r.Builds, r.verdict = append(r.Runs, b), nil, v
	seconds, cpu, workerCPU := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, s := range setups {
		runs := slices.DeleteFunc(slices.Clone(r.Runs), func(b clusterBuild) bool { return b.Name != s.name })
		if len(runs) == 0 {
			continue
		}
		slices.SortFunc(runs, func(a, b clusterBuild) int { return cmp.Compare(a.Seconds, b.Seconds) })
		r.Builds = append(r.Builds, runs[len(runs)/2])
		seconds[s.name] = median(each(runs, func(b clusterBuild) float64 { return b.Seconds }))
		cpu[s.name] = median(each(runs, clusterBuild.cpuSeconds))
		workerCPU[s.name] = median(each(runs, func(b clusterBuild) float64 { return b.WorkerCPUSeconds }))
	}
	r.Speedup, r.LocalSpeedup = ratio(seconds[oneWorker.name], seconds[twoWorkers.name]), ratio(seconds[localOneCore.name], seconds[local.name])
	r.CPURatio = ratio(cpu[twoWorkers.name], cpu[local.name])
	r.CPUSecondsPerFile = ratio(workerCPU[twoWorkers.name], float64(r.Files))
	r.CPUSecondsPerGB = ratio(workerCPU[twoWorkers.name], float64(r.ParquetBytes)/1e9)
}

var buildHeads = []string{"setup", "wall", "plan", "workflow", "fetch", "commit", "CPU", "server", "workers", "Temporal", "shares", "exchange MB", "fetched MB", "state MB", "pinned"}

func (b clusterBuild) cells() []string {
	shares := "-"
	if b.Shares > 0 {
		shares = fmt.Sprint(b.Shares)
	}
	return []string{
		b.Name, figure(b.Seconds), figure(b.PlanSeconds), figure(b.WorkflowSeconds), figure(b.FetchSeconds), figure(b.CommitSeconds),
		figure(b.cpuSeconds()), figure(b.ServerCPUSeconds), figure(b.WorkerCPUSeconds), figure(b.TemporalCPUSeconds),
		shares, megabytes(b.ExchangeBytes), megabytes(b.FetchedBytes), megabytes(b.StateBytes), fmt.Sprint(b.Pinned),
	}
}

var roundHeads = []string{"setup", "round", "tasks", "in tasks", "longest", "CPU", "sent MB"}

func (r *clusterResult) roundRows() (rows [][]string) {
	for _, b := range r.Builds {
		for i, c := range b.Rounds {
			rows = append(rows, []string{b.Name, fmt.Sprint(i), fmt.Sprint(c.Tasks), figure(c.Seconds), figure(c.LongestSeconds), figure(c.CPUSeconds), megabytes(c.SentBytes)})
		}
	}
	return rows
}

func (r *clusterResult) summary() string {
	text := fmt.Sprintf(`one worker/two workers: %s (one core/all cores, locally: %s)
CPU of two workers, the server and Temporal/local: %s
workers' CPU over %d files of %s MB in all: %s a file, %s a GB
a view of a few rows: %s locally, %s on workers, of which the workflow is %s
`, figure(r.Speedup), figure(r.LocalSpeedup), figure(r.CPURatio), r.Files, megabytes(r.ParquetBytes), figure(r.CPUSecondsPerFile), figure(r.CPUSecondsPerGB),
		figure(r.Overhead.LocalSeconds), figure(r.Overhead.SpreadSeconds), figure(r.Overhead.WorkflowSeconds))
	for _, b := range r.Builds {
		if len(b.LocalViews) > 0 {
			text += fmt.Sprintf("%s left to the server: %s\n", b.Name, strings.Join(b.LocalViews, ", "))
		}
	}
	return text + fmt.Sprintf("verified: %t\n", r.Verified)
}
