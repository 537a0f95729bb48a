package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/config"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/textfile"
	"github.com/mvd/mvd/internal/vector"
)

// userTool edits the users of a settings file.
type userTool struct {
	*app
	file *settingsFile
	// role is empty to keep a user's, or to make a new user a reader.
	role string
}

func (a *app) userCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Manage the users of the server",
		Long: `Edit the users in the server's settings file, which keeps only hashes.

A reader may select from views and system views, and run the queries on base
tables that views answer entirely. An admin may do everything.
A running server takes the change on SIGHUP.`,
		Example: "  mvd user add dashboards\n  mvd user token airflow --role admin",
		Args:    arguments(0, 0, "one of add, token, remove and list"),
		RunE: func(*cobra.Command, []string) error {
			return errors.New("user needs one of add, token, remove and list")
		},
	}
	u := &userTool{app: a, file: a.addConfigFlag(cmd.PersistentFlags())}
	sub := func(use, short string, work func(name string) error) *cobra.Command {
		c := &cobra.Command{Use: use, Short: short, Args: arguments(0, 0, "no arguments")}
		if strings.HasSuffix(use, " NAME") {
			c.Args = arguments(1, 1, "a user's name")
		}
		c.RunE = a.action(func(_ context.Context, args []string) error {
			if err := store.CheckFormat(a.dir); err != nil {
				return err
			}
			u.file.fix()
			return work(strings.Join(args, ""))
		})
		cmd.AddCommand(c)
		return c
	}
	for _, c := range []*cobra.Command{
		sub("add NAME", "Add a user, or change a password; it is asked for, or read from standard input", u.add),
		sub("token NAME", "Print a new token for the HTTP API, adding the user if need be", u.token),
	} {
		c.Flags().StringVar(&u.role, "role", "", "make the user a reader or an admin; a new one is a reader")
	}
	sub("remove NAME", "Remove a user, with their password and tokens", u.remove)
	a.addFormatFlag(sub("list", "List the users", func(string) error { return u.list() }))
	return cmd
}

func (u *userTool) add(name string) error {
	password, err := u.readPassword()
	if err != nil {
		return err
	}
	verifier, err := access.HashPassword(password)
	if err != nil {
		return err
	}
	return u.put(name, func(a *access.Account) { a.Password = verifier })
}

func (u *userTool) token(name string) error {
	token, hash := access.NewToken()
	if err := u.put(name, func(a *access.Account) { a.Tokens = append(slices.Clip(a.Tokens), hash) }); err != nil {
		return err
	}
	_, err := fmt.Fprintln(u.stdout, token)
	return err
}

// put changes the named account, which it makes if there is none.
func (u *userTool) put(name string, change func(*access.Account)) error {
	var account access.Account
	err := config.EditUsers(u.file.path, func(accounts []access.Account) ([]access.Account, error) {
		at := slices.IndexFunc(accounts, func(a access.Account) bool { return a.Name == name })
		if at < 0 {
			at, accounts = len(accounts), append(accounts, access.Account{Name: name, Role: access.Reader})
		}
		if u.role != "" {
			accounts[at].Role = access.Role(strings.ToLower(u.role))
		}
		change(&accounts[at])
		account = accounts[at]
		_, err := access.New(account)
		return accounts, err
	})
	if err == nil {
		u.notice(fmt.Sprintf("Saved the %s %q in %s. A running server takes it on SIGHUP.", account.Role, name, u.file.path))
	}
	return err
}

func (u *userTool) remove(name string) error {
	err := config.EditUsers(u.file.path, func(accounts []access.Account) ([]access.Account, error) {
		rest := slices.DeleteFunc(slices.Clone(accounts), func(a access.Account) bool { return a.Name == name })
		if len(rest) == len(accounts) {
			return nil, fault.New(fault.UndefinedObject, "there is no user %q in %s", name, u.file.path).WithHint("`mvd user list` lists the users.")
		}
		return rest, nil
	})
	if err == nil {
		u.notice(fmt.Sprintf("Removed %q from %s. A running server takes it on SIGHUP.", name, u.file.path))
	}
	return err
}

func (u *userTool) list() error {
	accounts, err := u.file.accounts()
	if err != nil {
		return err
	}
	text := vector.Of(vector.String)
	fields := []vector.Field{
		{Name: "name", Type: text}, {Name: "role", Type: text},
		{Name: "has_password", Type: vector.Of(vector.Bool)}, {Name: "tokens", Type: vector.Of(vector.BigInt)},
	}
	b := vector.NewBatch(vector.Types(fields))
	for _, a := range accounts {
		b.Cols[0].AppendBytes([]byte(a.Name))
		b.Cols[1].AppendBytes([]byte(a.Role))
		b.Cols[2].AppendInt(int64(min(len(a.Password), 1)))
		b.Cols[3].AppendInt(int64(len(a.Tokens)))
		b.Len++
	}
	if err := u.print(result.Of("SELECT", fields, b)); err != nil {
		return err
	}
	if _, err := access.New(accounts...); err != nil {
		return fmt.Errorf("the server would refuse %s: %w", u.file.path, err)
	}
	return nil
}

// readPassword asks twice on a terminal, and otherwise takes the first line of the input.
func (u *userTool) readPassword() (string, error) {
	if !isTerminal(u.stdin) {
		line, err := textfile.FirstLine(u.stdin)
		if err == nil && (!utf8.ValidString(line) || strings.Contains(line, "\x00")) {
			return "", fault.New(fault.BadEncoding, "the password is not UTF-8 text").WithHint("Save it as UTF-8, which is what clients send.")
		}
		return line, err
	}
	terminal := int(u.stdin.(*os.File).Fd())
	echoing, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	// Ctrl-C would otherwise leave the terminal without its echo.
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM)
	defer close(interrupt)
	defer signal.Stop(interrupt)
	go func() {
		if _, arrived := <-interrupt; arrived {
			_ = term.Restore(terminal, echoing) // nothing else is left to try
			u.say("")
			u.abandon()
		}
	}()
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Again: "} {
		_, _ = fmt.Fprint(u.stderr, prompt) // as in say
		line, err := term.ReadPassword(terminal)
		if u.say(""); err != nil {
			return "", err
		}
		typed[i] = string(line)
	}
	if typed[0] != typed[1] {
		return "", fault.New(fault.InvalidParameter, "the passwords differ").WithHint("Run the command again.")
	}
	return typed[0], nil
}
