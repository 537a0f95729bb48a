package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/fault"
)

type settings struct {
	addr, cert string
	plain      bool
	hosts      []string
	accounts   []access.Account
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), DefaultName)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o640))
	return path
}

func load(path string, args ...string) (s settings, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&s.addr, "sql-addr", "default", "")
	flags.StringVar(&s.cert, "tls-cert", "", "")
	flags.BoolVar(&s.plain, "allow-plaintext", false, "")
	flags.StringSliceVar(&s.hosts, "allowed-host", nil, "")
	flags.String("config", "", "")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	f, err := Read(path, true)
	if err != nil {
		return s, err
	}
	if err := f.Apply(flags, "config"); err != nil {
		return s, err
	}
	s.accounts, err = f.Accounts()
	return s, err
}

func TestPrecedence(t *testing.T) {
	path := saved(t, "sql_addr: file\nallowed_host: [a, b]\ntls_cert: keys/cert.pem\n")
	got, err := load(path)
	require.NoError(t, err)
	require.Equal(t, settings{addr: "file", hosts: []string{"a", "b"}, cert: filepath.Join(filepath.Dir(path), "keys/cert.pem")}, got)

	t.Setenv("MVD_SQL_ADDR", "variable")
	t.Setenv("MVD_ALLOWED_HOST", "c,d")
	t.Setenv("MVD_TLS_CERT", "here.pem")
	got, err = load(path)
	require.NoError(t, err)
	require.Equal(t, settings{addr: "variable", hosts: []string{"c", "d"}, cert: "here.pem"}, got)

	got, err = load(path, "--sql-addr=flag", "--allowed-host=e")
	require.NoError(t, err)
	require.Equal(t, settings{addr: "flag", hosts: []string{"e"}, cert: "here.pem"}, got)

	t.Setenv("MVD_ALLOW_PLAINTEXT", "perhaps")
	_, err = load(path)
	require.EqualError(t, err, `invalid value "perhaps" for $MVD_ALLOW_PLAINTEXT: expected true or false`)
}

func TestALocationWithASchemeIsNoRelativePath(t *testing.T) {
	for _, location := range []string{"s3://bucket/prefix", "s3:/mistyped", "file:/shared"} {
		f, err := Read(saved(t, "exchange: "+location), true)
		require.NoError(t, err)
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		got := flags.String("exchange", "", "")
		require.NoError(t, f.Apply(flags))
		require.Equal(t, location, *got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "sql_addr: 127.0.0.1:1\nallow_plaintext: true\nusers:\n  - name: '7'\n    role: admin\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{
		clean, wide, "\ufeff" + clean, "---\n" + clean + "---\n",
		"# mine\r\nSQL-Addr: \"127.0.0.1:1\"\r\nallow_plaintext: Yes\r\nUsers: [{Name: 7, role: Admin}]",
	} {
		got, err := load(saved(t, text))
		require.NoError(t, err, text)
		require.Equal(t, settings{addr: "127.0.0.1:1", plain: true, accounts: []access.Account{{Name: "7", Role: access.Admin}}}, got, text)
	}
}

func TestFaultyFiles(t *testing.T) {
	for text, want := range map[string]string{
		"sql_adr: x":                        `"sql_addr"`,
		"\nconfig: x":                       `line 2: there is no setting "config"`,
		"sql_addr: a\nsql-addr: b":          "line 2: sql-addr is given twice",
		"sql_addr:":                         "sql_addr takes one value",
		"sql_addr: [a]":                     "sql_addr takes one value",
		"sql_addr=a":                        "a space after the colon",
		"users:\n\t- name: a":               "indent with spaces",
		"sql_addr: a\n---\nusers: []":       "more than one YAML document",
		"allow_plaintext: 2":                "expected true or false",
		"users: {a: hunter2}":               "users must be a list",
		"users: [hunter2]":                  "this is not a user",
		"users: [{tokens: hunter2}]":        "this is not a user",
		"users: [{name: a, pass: hunter2}]": `a user has no "pass"`,
	} {
		_, err := load(saved(t, text))
		require.Error(t, err, text)
		require.Contains(t, fault.Render(err), want, text)
		require.NotContains(t, fault.Render(err), "hunter2")
	}
	_, err := load(filepath.Join(t.TempDir(), "none.yaml"))
	require.ErrorContains(t, err, "cannot read the settings")
}

func TestEditingKeepsTheRest(t *testing.T) {
	const added = "  - name: bo\n    role: reader\n"
	for before, want := range map[string]string{
		"":              "users:\n" + added,
		"# only this\n": "# only this\n\nusers:\n" + added,
		"users:\n":      "users:\n" + added,
		"# port\nsql_addr: x # here\nusers:\n  # the boss\n  - {name: ana, role: admin}\n": "# port\nsql_addr: x # here\nusers:\n  # the boss\n  - {name: ana, role: admin}\n" + added,
	} {
		path := saved(t, before)
		require.NoError(t, EditUsers(path, func(accounts []access.Account) ([]access.Account, error) {
			return append(accounts, access.Account{Name: "bo", Role: access.Reader}), nil
		}))
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o640), info.Mode())
	}
}
