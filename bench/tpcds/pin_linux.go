package main

import (
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// startPinned starts cmd on the nth of the cores that this process may use, counted
// from the last. If there is no such core, or the system refuses, cmd may run on any.
func startPinned(cmd *exec.Cmd, n int) (pinned bool, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A child takes the cores of the thread that starts it. That thread is never
		// unlocked, so no other goroutine runs on it.
		runtime.LockOSThread()
		pinned = pinThread(n)
		err = cmd.Start()
	}()
	<-done
	return pinned, err
}

func pinThread(n int) bool {
	var cores unix.CPUSet
	if unix.SchedGetaffinity(0, &cores) != nil || n >= cores.Count() {
		return false
	}
	for core := 0; ; core++ {
		if cores.IsSet(core) && cores.Count() == n+1 {
			cores.Zero()
			cores.Set(core)
			return unix.SchedSetaffinity(0, &cores) == nil
		}
		cores.Clear(core)
	}
}
