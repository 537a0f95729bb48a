// Package config reads a server's YAML file and the MVD_* variables into its
// flags, and edits the file's users.
//
// The flags are the one list of settings: --sql-addr is sql_addr in the file and
// MVD_SQL_ADDR in the environment.
package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/textfile"
)

// DefaultName is the file's name in a state directory.
const DefaultName = "mvd.yaml"

// paths are the settings that, in the file, are relative to its folder, unless they have a scheme.
var paths = []string{"dir", "tls-cert", "tls-key", "exchange", "temporal-ca", "temporal-cert", "temporal-key", "temporal-api-key-file"}

// File is a settings file.
type File struct {
	path     string
	document *yaml.Node
}

// Empty returns a file without settings, for a command that takes only flags and variables.
func Empty() *File {
	return &File{document: &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}}
}

// Read parses a file. Unless it is required, one that does not exist is empty.
func Read(path string, required bool) (*File, error) {
	text, err := textfile.Read(path)
	if err != nil && (required || !errors.Is(err, fs.ErrNotExist)) {
		return nil, fault.New(fault.IO, "cannot read the settings: %w", err).WithHint("Check the path that --config or $MVD_CONFIG gives.")
	}
	if err := textfile.Check(path, text); err != nil {
		return nil, err
	}
	f := &File{path: path, document: &yaml.Node{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(f.document); err != nil && !errors.Is(err, io.EOF) {
		return nil, fault.New(fault.Syntax, "%s is not YAML: %s", path, strings.TrimPrefix(err.Error(), "yaml: ")).
			WithHint("%sWrite a line such as `sql_addr: 127.0.0.1:5439` for each setting, and indent with spaces.", textfile.Lookalike(text))
	}
	var more yaml.Node
	if err := decoder.Decode(&more); !errors.Is(err, io.EOF) && (err != nil || !isNull(more.Content[0])) {
		return nil, fault.New(fault.Syntax, "%s holds more than one YAML document", path).WithHint("Remove the --- between them.")
	}
	if len(f.document.Content) == 0 || isNull(f.top()) {
		f.document = &yaml.Node{Kind: yaml.DocumentNode, HeadComment: comments(text), Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	if f.top().Kind != yaml.MappingNode {
		return nil, f.at(f.top(), "expected settings").WithHint("%sWrite a line such as `sql_addr: 127.0.0.1:5439` for each, with a space after the colon.", textfile.Lookalike(text))
	}
	return f, f.checkRepeats(f.top())
}

// comments returns the comments of a file that has nothing else, which the parser drops.
func comments(text []byte) string {
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(strings.TrimSpace(line), "#") }), "\n")
}

func (f *File) top() *yaml.Node { return f.document.Content[0] }

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// resolved follows an alias.
func resolved(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

// flagName takes a key in any case, with hyphens or underscores.
func flagName(key *yaml.Node) string { return strings.ReplaceAll(strings.ToLower(key.Value), "_", "-") }

func keyOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

func (f *File) at(n *yaml.Node, format string, args ...any) *fault.Error {
	return fault.New(fault.InvalidParameter, "%s, line %d: "+format, append([]any{f.path, n.Line}, args...)...)
}

func (f *File) checkRepeats(mapping *yaml.Node) error {
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if seen[flagName(pair[0])] {
			return f.at(pair[0], "%s is given twice", pair[0].Value).WithHint("Remove one of the two.")
		}
		seen[flagName(pair[0])] = true
	}
	return nil
}

// Apply sets each flag that the command line left alone from its variable or,
// failing that, from the file. It skips the named flags, which are not settings.
func (f *File) Apply(flags *pflag.FlagSet, skip ...string) (err error) {
	keys := []string{usersKey}
	flags.VisitAll(func(flag *pflag.Flag) {
		if slices.Contains(skip, flag.Name) {
			return
		}
		keys = append(keys, keyOf(flag.Name))
		variable := "MVD_" + strings.ToUpper(keyOf(flag.Name))
		if text := os.Getenv(variable); text != "" && !flag.Changed && err == nil {
			if bad := flag.Value.Set(text); bad != nil {
				err = fault.New(fault.InvalidParameter, "invalid value %q for $%s: %w", text, variable, plain(flag, bad))
			}
			flag.Changed = true
		}
	})
	for pair := range slices.Chunk(f.top().Content, 2) {
		switch name := flagName(pair[0]); {
		case err != nil:
			return err
		case !slices.Contains(keys, keyOf(name)):
			return f.at(pair[0], "there is no setting %q", pair[0].Value).
				WithHint("%s", strings.TrimSpace(fault.Suggest(pair[0].Value, keys)+" The settings are the flags of `mvd serve --help`, and users."))
		case name != usersKey && !flags.Changed(name):
			err = f.set(flags.Lookup(name), resolved(pair[1]))
		}
	}
	return err
}

func (f *File) set(flag *pflag.Flag, value *yaml.Node) error {
	values := []*yaml.Node{value}
	if _, many := flag.Value.(pflag.SliceValue); many && value.Kind == yaml.SequenceNode {
		values = value.Content
	}
	for _, v := range values {
		text := resolved(v).Value
		var truth bool
		switch {
		case resolved(v).Kind != yaml.ScalarNode || isNull(v):
			return f.at(v, "%s takes one value", keyOf(flag.Name)).WithHint("Give it one, in quotes if it has brackets, or remove the line.")
		case slices.Contains(paths, flag.Name) && text != "" && !filepath.IsAbs(text) && !strings.Contains(text, ":/"):
			text = filepath.Join(filepath.Dir(f.path), text)
		case flag.Value.Type() == "bool" && v.Decode(&truth) == nil: // yes, no, on and off too
			text = strconv.FormatBool(truth)
		}
		if err := flag.Value.Set(text); err != nil {
			return f.at(v, "invalid value %q for %s: %w", text, keyOf(flag.Name), plain(flag, err))
		}
	}
	return nil
}

// plain rewords strconv's complaint about a truth value.
func plain(flag *pflag.Flag, err error) error {
	if flag.Value.Type() == "bool" {
		return errors.New("expected true or false")
	}
	return err
}
