package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/peterh/liner"

	"github.com/mvd/mvd/internal/token"
)

const promptHelp = `End a statement with a semicolon. Ctrl-C cancels it; \q or Ctrl-D leaves.`

// prompt reads statements from the terminal and runs them. Its history is not
// saved, because statements can hold a catalog's secrets.
func (a *app) prompt(ctx context.Context, name string, execute executor) error {
	normal, err := liner.TerminalMode()
	if err != nil {
		return err
	}
	editor := liner.NewLiner()
	defer func() { _ = editor.Close() }()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetTabCompletionStyle(liner.TabCircular)
	editor.SetWordCompleter(func(line string, pos int) (head string, completions []string, tail string) {
		// A tab in pasted SQL separates words, and must not vanish.
		runes := []rune(line)
		return string(runes[:pos]), []string{" "}, string(runes[pos:])
	})
	editing, err := liner.TerminalMode()
	if err != nil {
		return err
	}
	a.say("%s", promptHelp)
	for {
		script, err := a.readStatement(editor, name)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// A second Ctrl-C ends the process, which must not leave the terminal without echo.
		if err := normal.ApplyMode(); err != nil {
			return err
		}
		if err := interruptible(ctx, a.keepWaiting, func(ctx context.Context) error { return execute(ctx, script) }); err != nil {
			a.report(err)
		}
		if err := editing.ApplyMode(); err != nil {
			return err
		}
	}
}

// lineEditor is the part of liner that reads lines.
type lineEditor interface {
	Prompt(prompt string) (string, error)
	AppendHistory(line string)
}

// readStatement reads lines up to a semicolon. It returns io.EOF when the user leaves.
func (a *app) readStatement(editor lineEditor, name string) (string, error) {
	for script := ""; ; {
		prompt := name + "=> "
		if script != "" {
			prompt = name + "-> "
		}
		line, err := editor.Prompt(prompt)
		command := strings.ToLower(strings.Trim(line, " ;"))
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			script = ""
			continue
		case err != nil:
			a.say("")
			return "", err
		case script == "" && (command == `\q` || command == "quit" || command == "exit"):
			return "", io.EOF
		case script == "" && (command == "help" || strings.HasPrefix(command, `\`)):
			a.say("%s", promptHelp)
			continue
		}
		script += line + "\n"
		tokens, err := token.Scan(script)
		switch {
		case errors.Is(err, token.ErrUnterminated):
		case err != nil:
			editor.AppendHistory(line)
			return script, nil
		case len(tokens) == 0:
			script = ""
		case tokens[len(tokens)-1].Is(";"):
			editor.AppendHistory(oneLine(tokens))
			return script, nil
		}
	}
}

// oneLine joins tokens without the comments and line breaks between them, so
// that a recalled statement can be edited as a whole.
func oneLine(tokens []token.Token) string {
	var line strings.Builder
	for i, t := range tokens {
		if i > 0 && t.Pos > tokens[i-1].End() {
			line.WriteByte(' ')
		}
		line.WriteString(t.Text)
	}
	return line.String()
}
