//go:build !linux

package main

import "os/exec"

// startPinned starts cmd, which only Linux can keep to one core.
func startPinned(cmd *exec.Cmd, _ int) (pinned bool, err error) { return false, cmd.Start() }
