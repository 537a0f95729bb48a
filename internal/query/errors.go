package query

import (
	"errors"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// reword turns an error of DuckDB's, which is about SQL that the user never saw,
// into one about the user's own text. Other errors pass unchanged.
func (s *session) reword(err error) error {
	if err != nil {
		s.reusable = false // its transaction may have failed
	}
	cause, ok := errors.AsType[*duck.Error](err)
	original, _ := errors.AsType[*fault.Error](err)
	if !ok || original == nil {
		return err
	}
	if cause.Fatal() {
		s.engine.retire(s.instance)
	}
	f := cause.Fault("")
	if f.Code == fault.Internal && !cause.Fatal() && len(s.files) > 0 {
		// DuckDB's Parquet reader raises errors of no class, such as "Out of buffer".
		return fault.New(fault.DamagedFile, "a Parquet file seems to be damaged: %w", cause).
			WithHint("Restore the file, or roll the table back to a snapshot without it.")
	}
	if s.locate == nil || original.Source != s.sql {
		return f
	}
	candidates := strings.Split(cause.Candidates, ",")
	switch written := nameAt(s.sql, original.Offset); {
	case f.Code == fault.UndefinedColumn && len(written) > 0:
		f = fault.New(f.Code, "column %q does not exist", strings.Join(written, "."))
		name := written[len(written)-1]
		candidates = slices.DeleteFunc(slices.Concat(s.columns, candidates), func(c string) bool { return c == "" || strings.EqualFold(c, name) })
		if f.Hint = fault.Suggest(name, candidates); f.Hint != "" {
			break
		}
		if len(written) == 1 && strings.HasPrefix(s.query.Source[min(s.locate(original.Offset), len(s.query.Source)):], `"`) {
			f.Hint = "Double quotes make a name; a string takes single quotes. "
		}
		if cause.Subtype == "COLUMN_NOT_FOUND" && cause.Candidates != "" {
			f.Hint += "The columns here include " + strings.ReplaceAll(cause.Candidates, ",", ", ") + "."
		}
		f.Hint = strings.TrimSpace(f.Hint)
	case f.Code == fault.UndefinedFunc && cause.Class == "Catalog":
		f = fault.New(f.Code, "function %s does not exist", cause.Name)
		f.Hint = fault.Suggest(cause.Name, candidates)
	}
	return s.place(f, original.Offset)
}

// nameAt returns the parts of the dotted name at an offset of sql.
func nameAt(sql string, offset int) (parts []string) {
	tokens, _ := token.Scan(sql[offset:]) // without tokens there is no name
	for ; len(tokens) > 0 && tokens[0].IsName(); tokens = tokens[2:] {
		if parts = append(parts, tokens[0].Value); len(tokens) < 2 || !tokens[1].Is(".") {
			break
		}
	}
	return parts
}

// place points f at what the user wrote for an offset of s.sql.
func (s *session) place(f *fault.Error, offset int) *fault.Error {
	return f.At(s.query.Source, s.locate(offset))
}
