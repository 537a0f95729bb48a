package output

import "github.com/mvd/mvd/internal/vector"

// AppendJSONRows appends each row of b to dst as an array, with values as the JSON
// format has them. A comma goes before each row that does not begin dst.
func AppendJSONRows(dst []byte, b *vector.Batch) []byte {
	e := newJSON(nil, nil, Style{})
	for i := range b.Len {
		e.line.Reset()
		if len(dst) > 0 {
			e.line.WriteByte(',')
		}
		e.each("[]", len(b.Cols), func(j int) { e.value(b.Cols[j], i) })
		dst = append(dst, e.line.Bytes()...)
	}
	return dst
}
