package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/fault"
)

// temporalPatience is how long Temporal may take to start.
const temporalPatience = time.Minute

// temporal is a development server on loopback, with its state in memory.
type temporal struct {
	address string
	pid     int
}

// findTemporal says how to get the temporal command, if it is missing.
func findTemporal() error {
	if _, err := exec.LookPath("temporal"); err != nil {
		return fault.New(fault.InvalidParameter, "--cluster needs the temporal command: %w", err).WithHint("Install the Temporal CLI, and put it on PATH.")
	}
	return nil
}

// withTemporal calls fn while a new server runs. Its log goes into dir.
func withTemporal(ctx context.Context, dir string, fn func(temporal) error) (err error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	t := temporal{address: free.Addr().String()}
	host, port, err := net.SplitHostPort(t.address)
	if err := errors.Join(err, free.Close()); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "temporal.log"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	life, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(life, "temporal", "server", "start-dev", "--headless", "--ip", host, "--port", port,
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1"), log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	t.pid = cmd.Process.Pid
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer stop()
		_ = cmd.Wait() // it is killed, or its log says why it ended
	}()
	defer func() { stop(); <-ended }()

	// It prints its address once it serves.
	for deadline := time.Now().Add(temporalPatience); ; time.Sleep(100 * time.Millisecond) {
		said, err := os.ReadFile(log.Name())
		switch {
		case err != nil:
			return err
		case life.Err() != nil || time.Now().After(deadline):
			return fmt.Errorf("the Temporal server did not start: %s", said)
		case strings.Contains(string(said), "Server:"):
			return fn(t)
		}
	}
}

// cpuSeconds returns the server's CPU time so far, or 0 where the system does not say.
func (t temporal) cpuSeconds() (float64, error) {
	if runtime.GOOS != "linux" {
		return 0, nil
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", t.pid))
	if err != nil {
		return 0, err
	}
	// After the name in brackets, the 12th and 13th fields are times in hundredths of a second.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system float64
	_, err = fmt.Sscan(strings.Join(fields[11:13], " "), &user, &system)
	return (user + system) / 100, err
}
