package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/vector"
)

// childVariable, when set, makes the program do the task on its standard input.
// mvd runs in such children, so that their time and memory are its own.
const childVariable = "MVD_TPCDS_CHILD"

// task is the work of one child.
type task struct {
	Dir     string
	Threads int
	// MemoryLimit is in bytes. Zero leaves mvd its default.
	MemoryLimit int64
	// Setup is a script to run first, untimed.
	Setup string
	// WarmUp lists catalog states to publish and refresh, untimed.
	WarmUp []map[string]string
	// Rounds lists catalog states to publish, each followed by the timed part.
	// Without any, that runs once on the catalog as it is.
	Rounds []map[string]string
	// Script is timed in place of a refresh, unless it is empty.
	Script     string
	Refresh    mvd.RefreshOptions
	CPUProfile string
	// Read names the views to read whole at the end.
	Read []string
	// Serve has the child run a server instead.
	Serve bool
	// Member, if set, has the child take that part in a cluster instead.
	Member *member
}

// outcome is what a child measured. Seconds, BytesRead and FilesRead are means
// over the rounds.
type outcome struct {
	// Seconds runs from the call to its return, after the durable commit.
	Seconds float64
	// ProcessSeconds runs from before the process starts until it has ended.
	ProcessSeconds  float64
	PeakMemoryBytes int64
	// BytesRead counts what the timed part asked of the system by read calls.
	BytesRead int64
	FilesRead int64
	// RowsRead counts the rows of data files that the last round read.
	RowsRead int64
	// FullRefreshes counts the views that the last round recomputed.
	FullRefreshes int
	// ReadSeconds is the time of task.Read. ReadPeakMemoryBytes is the peak at its
	// end, and PeakMemoryBytes that before it.
	ReadSeconds         float64
	ReadPeakMemoryBytes int64
	// CPUSeconds is that of a member's whole process. A server gives Scripts, and a worker Tasks.
	CPUSeconds float64
	Scripts    []scriptTimes
	Tasks      []taskCost
}

// childCommand returns a process that expects t on its standard input.
func childCommand(ctx context.Context, t task) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"=1", "GOMAXPROCS="+strconv.Itoa(t.Threads)), os.Stderr
	return cmd, nil
}

// inChild has a new process do t.
func inChild(ctx context.Context, t task) (o outcome, err error) {
	cmd, err := childCommand(ctx, t)
	if err != nil {
		return o, err
	}
	input, err := json.Marshal(t)
	if err != nil {
		return o, err
	}
	cmd.Stdin = bytes.NewReader(input)
	start := time.Now()
	output, err := cmd.Output()
	elapsed := time.Since(start)
	if err != nil {
		return o, fmt.Errorf("the mvd process failed: %w", err)
	}
	err = json.Unmarshal(output, &o)
	o.ProcessSeconds = elapsed.Seconds()
	return o, err
}

// serveIfChild does a child's task and exits, if this process is one.
func serveIfChild() {
	if os.Getenv(childVariable) == "" {
		return
	}
	var t task
	var o outcome
	err := json.NewDecoder(os.Stdin).Decode(&t)
	if err == nil {
		o, err = t.do(context.Background())
	}
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, fault.Render(err))
		os.Exit(1)
	}
	os.Exit(0)
}

func (t task) do(ctx context.Context) (o outcome, err error) {
	memory.LimitHeap(memory.Size(t.MemoryLimit)) // as the mvd command does
	if t.Serve {
		return t.serve(ctx)
	}
	if t.Member != nil {
		return t.takePart(ctx)
	}
	db, err := mvd.Open(t.Dir, mvd.WithThreads(t.Threads), mvd.WithMemoryLimit(t.MemoryLimit))
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if t.Setup != "" {
		if err := db.Exec(ctx, t.Setup); err != nil {
			return o, err
		}
	}
	t.Refresh.All = len(t.Refresh.Views) == 0
	lakeDir := filepath.Join(t.Dir, sandboxDir)
	for _, metadata := range t.WarmUp {
		if err := publish(ctx, lakeDir, metadata); err != nil {
			return o, err
		}
		if _, err := db.Refresh(ctx, mvd.RefreshOptions{Views: t.Refresh.Views, All: t.Refresh.All}); err != nil {
			return o, err
		}
	}
	err = profiled(t.CPUProfile, func() error {
		if len(t.Rounds) == 0 {
			return t.round(ctx, db, &o)
		}
		for _, metadata := range t.Rounds {
			if err := publish(ctx, lakeDir, metadata); err != nil {
				return err
			}
			if err := t.round(ctx, db, &o); err != nil {
				return err
			}
		}
		// Files are rounded up, so that zero means none at all.
		n := int64(len(t.Rounds))
		o.Seconds, o.BytesRead, o.FilesRead = o.Seconds/float64(n), o.BytesRead/n, (o.FilesRead+n-1)/n
		return nil
	})
	if err != nil {
		return o, err
	}
	if o.PeakMemoryBytes, err = peakMemory(); err != nil || len(t.Read) == 0 {
		return o, err
	}
	start := time.Now()
	for _, name := range t.Read {
		if err := readView(ctx, db, name, func(_ []vector.Field, rows duck.Producer) error {
			return rows(func(*vector.Batch) error { return nil })
		}); err != nil {
			return o, err
		}
	}
	o.ReadSeconds = time.Since(start).Seconds()
	o.ReadPeakMemoryBytes, err = peakMemory()
	return o, err
}

// round does the timed part once, and adds what it took to o.
func (t task) round(ctx context.Context, db *mvd.DB, o *outcome) error {
	before, err := bytesRead()
	if err != nil {
		return err
	}
	var refreshes []mvd.Refresh
	start := time.Now()
	if t.Script != "" {
		err = db.Exec(ctx, t.Script)
	} else {
		refreshes, err = db.Refresh(ctx, t.Refresh)
	}
	o.Seconds += time.Since(start).Seconds()
	after, countErr := bytesRead()
	o.BytesRead += after - before
	o.FullRefreshes, o.RowsRead = 0, 0
	for _, r := range refreshes {
		o.FilesRead, o.RowsRead = o.FilesRead+r.FilesRead, o.RowsRead+r.RowsRead
		if r.Type == "Full" {
			o.FullRefreshes++
		}
	}
	return errors.Join(err, countErr)
}

// profiled runs fn, and writes its CPU profile to path unless that is empty.
func profiled(path string, fn func() error) (err error) {
	if path == "" {
		return fn()
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := pprof.StartCPUProfile(f); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return fn()
}

// peakMemory returns the most memory that this process has had resident.
func peakMemory() (bytes int64, err error) {
	if runtime.GOOS != "linux" {
		var usage syscall.Rusage
		err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return usage.Maxrss, err
	}
	// Linux's getrusage would count what the parent held when it started us.
	kilobytes, err := processFigure("status", "VmHWM:")
	return kilobytes << 10, err
}

// bytesRead returns what this process has read so far, or 0 where the system
// does not say. The history's bytes_read would count a shared scan once per view.
func bytesRead() (int64, error) {
	if runtime.GOOS != "linux" {
		return 0, nil
	}
	return processFigure("io", "rchar:")
}

func processFigure(file, label string) (figure int64, err error) {
	text, err := os.ReadFile("/proc/self/" + file)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), label)
	_, err = fmt.Sscan(rest, &figure)
	return figure, err
}
