package output

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/mvd/mvd/internal/inert"
	"github.com/mvd/mvd/internal/vector"
)

// jsonEncoder writes an object per line, with keys in the columns' order.
type jsonEncoder struct {
	out   *bufio.Writer
	style Style
	keys  []string
	line  bytes.Buffer
	// quoter writes to line, and leaves <, > and & as they are.
	quoter *json.Encoder
}

func newJSON(out *bufio.Writer, fields []vector.Field, style Style) *jsonEncoder {
	e := &jsonEncoder{out: out, style: style, keys: uniqueNames(fields)}
	e.quoter = json.NewEncoder(&e.line)
	e.quoter.SetEscapeHTML(false)
	return e
}

func (e *jsonEncoder) batch(b *vector.Batch) error {
	for i := range b.Len {
		e.line.Reset()
		e.each("{}", len(b.Cols), func(j int) { e.member(e.keys[j], b.Cols[j], i) })
		e.line.WriteByte('\n')
		if e.style.Terminal {
			_, _ = e.out.WriteString(inert.JSON(e.line.String()))
		} else {
			_, _ = e.out.Write(e.line.Bytes())
		}
	}
	return nil
}

func (e *jsonEncoder) end() error { return nil }

func (e *jsonEncoder) each(brackets string, n int, item func(int)) {
	e.line.WriteByte(brackets[0])
	for i := range n {
		if i > 0 {
			e.line.WriteByte(',')
		}
		item(i)
	}
	e.line.WriteByte(brackets[1])
}

func (e *jsonEncoder) member(key string, v *vector.Vector, i int) {
	e.quote(key)
	e.line.WriteByte(':')
	e.value(v, i)
}

func (e *jsonEncoder) quote(s string) {
	_ = e.quoter.Encode(s)            // a string always encodes, and a buffer always takes it
	e.line.Truncate(e.line.Len() - 1) // Encode's line break
}

func (e *jsonEncoder) value(v *vector.Vector, i int) {
	switch t := v.Type; {
	case v.IsNull(i):
		e.line.WriteString("null")
	case t.IsNested():
		e.nested(v, i)
	case t.Kind == vector.Variant:
		e.line.Write(vector.AppendText(e.line.AvailableBuffer(), v, i))
	case t.Layout() == vector.FloatLayout && math.IsNaN(v.Floats()[i]):
		e.quote("NaN")
	case t.Layout() == vector.FloatLayout && math.IsInf(v.Floats()[i], 1):
		e.quote("Infinity")
	case t.Layout() == vector.FloatLayout && math.IsInf(v.Floats()[i], -1):
		e.quote("-Infinity")
	case t.IsNumeric(), t.Kind == vector.Bool:
		// SQL's text may be .5, where JSON needs 0.5.
		digits, negative := bytes.CutPrefix(vector.AppendText(nil, v, i), []byte("-"))
		if negative {
			e.line.WriteByte('-')
		}
		if digits[0] == '.' {
			e.line.WriteByte('0')
		}
		e.line.Write(digits)
	default:
		e.quote(jsonText(v, i))
	}
}

func (e *jsonEncoder) nested(v *vector.Vector, i int) {
	switch cols, n := members(v, i); v.Type.Kind {
	case vector.List:
		e.each("[]", n, func(j int) { e.value(cols[0], j) })
	case vector.Map:
		e.each("{}", n, func(j int) { e.member(jsonText(cols[0], j), cols[1], j) })
	default:
		keys := uniqueNames(v.Type.Fields)
		e.each("{}", len(cols), func(j int) { e.member(keys[j], cols[j], 0) })
	}
}

// jsonText returns the string that stands for a value that JSON has no type for.
func jsonText(v *vector.Vector, i int) string {
	const clock = "T15:04:05.999999999"
	switch k := v.Type.Kind; k {
	case vector.Binary:
		return base64.StdEncoding.EncodeToString(v.Bytes(i))
	case vector.Date:
		if days := v.Ints[i]; max(days, -days) != math.MaxInt32 {
			return iso(time.Unix(days*86400, 0), "")
		}
	case vector.Timestamp, vector.TimestampTZ, vector.TimestampNS, vector.TimestampTZNS:
		x := v.Ints[i]
		if max(x, -x) == math.MaxInt64 {
			break
		}
		t := time.UnixMicro(x)
		if k == vector.TimestampNS || k == vector.TimestampTZNS {
			t = time.Unix(0, x)
		}
		if k == vector.TimestampTZ || k == vector.TimestampTZNS {
			return iso(t, clock) + "Z"
		}
		return iso(t, clock)
	}
	return vector.Text(v, i)
}

// iso writes t's date, with ISO 8601's sign on a year outside 0 to 9999, and then its clock.
func iso(t time.Time, clock string) string {
	t = t.UTC()
	if year := t.Year(); year < 0 || year > 9999 {
		return fmt.Sprintf("%+05d", year) + t.Format("-01-02"+clock)
	}
	return t.Format(time.DateOnly + clock)
}
