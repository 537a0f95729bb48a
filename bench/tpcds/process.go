package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
)

// anyCore leaves it to the system where a process runs.
const anyCore = -1

// process is a child that runs beside others.
type process struct {
	cmd     *exec.Cmd
	input   io.WriteCloser
	replies *json.Decoder
	pinned  bool
}

// startProcess has a new process begin t, on one core if that is given and the system allows.
// For a worker, it returns once that is ready.
func startProcess(ctx context.Context, t task, core int) (_ *process, err error) {
	p := &process{}
	if p.cmd, err = childCommand(ctx, t); err != nil {
		return nil, err
	}
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.replies = json.NewDecoder(output)
	if core == anyCore {
		err = p.cmd.Start()
	} else {
		p.pinned, err = startPinned(p.cmd, core)
	}
	if err != nil {
		return nil, err
	}
	if err = json.NewEncoder(p.input).Encode(t); err == nil && t.Member.Worker {
		err = p.replies.Decode(new(string))
	}
	if err != nil {
		_, failure := p.finish()
		return nil, errors.Join(err, failure)
	}
	return p, nil
}

// finish closes the child's input, which stops a worker, and waits for its outcome.
func (p *process) finish() (o outcome, err error) {
	err = errors.Join(p.input.Close(), p.replies.Decode(&o))
	if err := p.cmd.Wait(); err != nil {
		return o, fmt.Errorf("the mvd process failed: %w", err)
	}
	o.CPUSeconds = (p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds()
	return o, err
}
