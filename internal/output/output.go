// Package output writes rows as a table, CSV, JSON or Arrow. Every format
// streams, so memory does not grow with the number of rows.
package output

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/mvd/mvd/internal/vector"
)

// Format is a way to write rows. A *Format can be the value of a flag.
type Format string

// The formats.
const (
	Table Format = "table"
	CSV   Format = "csv"
	JSON  Format = "json"
	Arrow Format = "arrow"
)

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help.
func (f *Format) Type() string { return "FORMAT" }

// Set makes f the format of that name.
func (f *Format) Set(name string) error {
	switch format := Format(strings.ToLower(name)); format {
	case Table, CSV, JSON, Arrow:
		*f = format
		return nil
	}
	return errors.New("the formats are table, csv, json and arrow")
}

// Style is how rows are written. A table is always safe to show, and the other
// formats are exact unless the style says otherwise.
type Style struct {
	Format Format
	// Terminal escapes the characters that could drive one. JSON keeps its meaning.
	Terminal bool
	// EscapeFormulas puts an apostrophe before CSV text that a spreadsheet might run.
	EscapeFormulas bool
}

// Rows is a stream of batches, which a nil batch ends.
type Rows interface {
	Fields() []vector.Field
	NextBatch() (*vector.Batch, error)
}

// encoder writes one result. The buffered writer under it remembers the first
// failure, so that it need not check each write.
type encoder interface {
	batch(b *vector.Batch) error
	// end is called only if every row has been written.
	end() error
}

// Write writes all of rows to w. If rows fail at once, it writes nothing.
func Write(w io.Writer, style Style, rows Rows) error {
	b, err := rows.NextBatch()
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	var e encoder
	switch fields := rows.Fields(); style.Format {
	case CSV:
		e = newCSV(out, fields, style)
	case JSON:
		e = newJSON(out, fields, style)
	case Arrow:
		e = newArrow(out, fields)
	default:
		e = newTable(out, fields)
	}
	for b != nil && err == nil {
		if err = e.batch(b); err == nil {
			err = out.Flush()
		}
		if err == nil {
			b, err = rows.NextBatch()
		}
	}
	if err == nil {
		err = e.end()
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// uniqueNames returns the fields' names with a number added to repeats, for
// formats whose readers look columns up by name.
func uniqueNames(fields []vector.Field) []string {
	names, written, used := make([]string, len(fields)), map[string]bool{}, map[string]bool{}
	for _, f := range fields {
		written[f.Name] = true
	}
	for i, f := range fields {
		name := f.Name
		for n := 1; used[name] || n > 1 && written[name]; n++ {
			name = fmt.Sprintf("%s_%d", f.Name, n)
		}
		names[i], used[name] = name, true
	}
	return names
}

// members decodes row i of a nested column into a vector for each of its
// type's fields: one row for a struct, a row per entry for a list or a map.
func members(v *vector.Vector, i int) (cols []*vector.Vector, n int) {
	cols, n = vector.NewBatch(vector.Types(v.Type.Fields)).Cols, 1
	c := vector.Cursor{Rest: v.Bytes(i)}
	if v.Type.Kind != vector.Struct {
		n = c.Count()
	}
	for range n {
		for _, col := range cols {
			c.Value(col)
		}
	}
	return cols, n
}
