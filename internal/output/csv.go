package output

import (
	"bufio"
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mvd/mvd/internal/inert"
	"github.com/mvd/mvd/internal/vector"
)

// csvEncoder writes NULL as nothing and the empty string as "", as PostgreSQL
// does. encoding/csv cannot tell the two apart.
type csvEncoder struct {
	out        *bufio.Writer
	style      Style
	line, cell []byte
}

func newCSV(out *bufio.Writer, fields []vector.Field, style Style) *csvEncoder {
	c := &csvEncoder{out: out, style: style}
	for i, f := range fields {
		if i > 0 {
			c.line = append(c.line, ',')
		}
		c.addText([]byte(f.Name))
	}
	c.endLine()
	return c
}

func (c *csvEncoder) batch(b *vector.Batch) error {
	for i := range b.Len {
		for j, col := range b.Cols {
			if j > 0 {
				c.line = append(c.line, ',')
			}
			switch {
			case col.IsNull(i):
			case col.Type.IsNumeric():
				c.line = vector.AppendText(c.line, col, i)
			default:
				c.cell = vector.AppendText(c.cell[:0], col, i)
				c.addText(c.cell)
			}
		}
		c.endLine()
	}
	return nil
}

func (c *csvEncoder) end() error { return nil }

func (c *csvEncoder) endLine() {
	_, _ = c.out.Write(append(c.line, '\n'))
	c.line = c.line[:0]
}

func (c *csvEncoder) addText(text []byte) {
	if c.style.EscapeFormulas && isFormula(text) {
		text = append([]byte{'\''}, text...)
	}
	if c.style.Terminal {
		text = []byte(inert.Text(string(text)))
	}
	if !needsQuotes(text) {
		c.line = append(c.line, text...)
		return
	}
	c.line = append(c.line, '"')
	c.line = append(c.line, bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...)
	c.line = append(c.line, '"')
}

// needsQuotes goes beyond RFC 4180, to what some readers would take for a separator,
// trim away, or like PostgreSQL's \. take for the end of the data.
func needsQuotes(text []byte) bool {
	return len(text) == 0 || bytes.ContainsAny(text, "\",\r\n;\t") || text[0] == ' ' || text[len(text)-1] == ' ' ||
		string(text) == `\.` || bytes.HasPrefix(text, []byte("\ufeff"))
}

// isFormula reports whether a spreadsheet might run text. The characters are those of
// OWASP's page on CSV injection, and count after spaces too, which an import may trim.
func isFormula(text []byte) bool {
	const leaders = "=+-@\t\r\n＝＋－＠"
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool {
		return (unicode.IsSpace(r) || r == 0 || r == '\ufeff') && !strings.ContainsRune(leaders, r)
	}))
	return strings.ContainsRune(leaders, first)
}
