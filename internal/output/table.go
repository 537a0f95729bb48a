package output

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/mvd/mvd/internal/inert"
	"github.com/mvd/mvd/internal/vector"
)

const (
	// sampleRows is how many rows are held back to choose the columns' widths.
	sampleRows = 1000
	// maxPadding keeps one long value from widening every row. Nothing is cut.
	maxPadding = 120
)

type tableEncoder struct {
	out    *bufio.Writer
	fields []vector.Field
	widths []int
	// held has the header and the first rows, and is nil once they are written.
	held [][]string
	rows int
}

func newTable(out *bufio.Writer, fields []vector.Field) *tableEncoder {
	header := make([]string, len(fields))
	for i, f := range fields {
		header[i] = inert.Text(f.Name)
	}
	return &tableEncoder{out: out, fields: fields, widths: make([]int, len(fields)), held: [][]string{header}}
}

func (t *tableEncoder) batch(b *vector.Batch) error {
	for i := range b.Len {
		row := vector.RowText(b.Cols, i)
		for j := range row {
			row[j] = inert.Text(row[j])
		}
		if t.held == nil {
			t.line(row)
		} else {
			t.held = append(t.held, row)
		}
	}
	if t.rows += b.Len; t.rows >= sampleRows {
		t.release()
	}
	return nil
}

func (t *tableEncoder) release() {
	for _, row := range t.held {
		for j, cell := range row {
			t.widths[j] = max(t.widths[j], min(runewidth.StringWidth(cell), maxPadding))
		}
	}
	for i, row := range t.held {
		if t.line(row); i == 0 {
			rules := make([]string, len(t.widths))
			for j, width := range t.widths {
				rules[j] = strings.Repeat("-", width+2)
			}
			_, _ = t.out.WriteString(strings.Join(rules, "+") + "\n")
		}
	}
	t.held = nil
}

func (t *tableEncoder) line(row []string) {
	for j, cell := range row {
		if t.fields[j].Type.IsNumeric() {
			row[j] = runewidth.FillLeft(cell, t.widths[j])
		} else if j < len(row)-1 {
			row[j] = runewidth.FillRight(cell, t.widths[j])
		}
	}
	_, _ = t.out.WriteString(" " + strings.Join(row, " | ") + "\n")
}

func (t *tableEncoder) end() error {
	t.release()
	noun := "rows"
	if t.rows == 1 {
		noun = "row"
	}
	_, err := fmt.Fprintf(t.out, "(%d %s)\n", t.rows, noun)
	return err
}
