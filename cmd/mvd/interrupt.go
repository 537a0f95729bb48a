package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// stopPatience is how long work has to stop after Ctrl-C. What takes longer is
// waiting for a catalog, a lock, or a reader of its output.
const stopPatience = 1500 * time.Millisecond

var errInterrupted = errors.New("interrupted")

// interruptible runs work until it ends or Ctrl-C cancels it. If it is slow to stop,
// overdue is called. A second Ctrl-C ends the process, which a state directory
// survives as it would a crash.
func interruptible(parent context.Context, overdue func(), work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	defer stop()
	ended := make(chan struct{})
	defer close(ended)
	context.AfterFunc(ctx, func() {
		stop()
		select {
		case <-ended:
		case <-time.After(stopPatience):
			if parent.Err() == nil {
				overdue()
			}
		}
	})
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// abandon ends the process, even if nobody reads standard error.
func (a *app) abandon() {
	time.AfterFunc(100*time.Millisecond, func() { os.Exit(exitFailure) })
	a.report(errInterrupted)
	os.Exit(exitFailure)
}

// keepWaiting is for work that has something to return to, or to clear away.
func (a *app) keepWaiting() { a.say("Still stopping. Ctrl-C again ends mvd at once.") }
