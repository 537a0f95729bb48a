package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/textfile"
)

// maxScriptBytes stops a data file, given by mistake, from filling memory.
const maxScriptBytes = 256 << 20

// scriptInput is where a command's SQL comes from.
type scriptInput struct {
	commands, files []string
}

func (in *scriptInput) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&in.commands, "command", "c", nil, "run `SQL`; may be repeated")
	cmd.Flags().StringArrayVarP(&in.files, "file", "f", nil, "run the SQL in `FILE`, or - for standard input; may be repeated")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(in.commands) > 0 && len(in.files) > 0 {
			return errors.New("give either -c or -f, not both")
		}
		return arguments(0, 0, "its SQL from -c, -f or standard input")(cmd, args)
	}
}

// executor runs a script.
type executor func(ctx context.Context, script string) error

// withExecutor opens what an executor needs, and closes it after use.
type withExecutor func(use func(executor) error) error

// runScripts runs the SQL that the command line names, or else a prompt. Files
// are read first, so that a missing one stops the command before it does anything.
func (a *app) runScripts(ctx context.Context, in scriptInput, prompt string, open withExecutor) error {
	scripts := in.commands
	if len(scripts) == 0 && len(in.files) == 0 {
		if isTerminal(a.stdin) && a.terminal {
			return open(func(execute executor) error { return a.prompt(ctx, prompt, execute) })
		}
		in.files = []string{"-"}
	}
	for _, file := range in.files {
		script, err := a.readScript(file)
		if err != nil {
			return err
		}
		scripts = append(scripts, script)
	}
	return open(func(execute executor) error {
		return interruptible(ctx, a.abandon, func(ctx context.Context) error {
			for i, script := range scripts {
				if err := execute(ctx, script); err != nil && len(in.files) > 1 {
					return fmt.Errorf("%s: %w", in.files[i], err)
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// readScript returns a file's text, which is UTF-8, or UTF-16 after a byte order mark.
func (a *app) readScript(name string) (string, error) {
	r := a.stdin
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return "", fault.New(fault.IO, "cannot read the SQL file: %w", err)
		}
		defer func() { _ = f.Close() }()
		r = f
	} else if isTerminal(r) {
		a.say("Reading SQL from the keyboard. End it with Ctrl-D.")
	}
	raw, err := io.ReadAll(io.LimitReader(r, maxScriptBytes+1))
	if err != nil {
		return "", fault.New(fault.IO, "cannot read the SQL: %w", err)
	}
	if len(raw) > maxScriptBytes {
		return "", fault.New(fault.LimitExceeded, "the script is longer than %d MiB", maxScriptBytes>>20).WithHint("Split it into several files.")
	}
	text, err := textfile.Decode(raw)
	return string(text), err
}
