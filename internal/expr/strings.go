package expr

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// String functions count characters, not bytes.

// textRows makes a function that cannot fail of one that appends row i to dst.
func textRows(f func(dst []byte, in []*vector.Vector, i int) []byte) impl {
	return total(bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) { return f(dst, in, i), nil }))
}

// textPairs makes a function of two strings that gives a number or a boolean.
func textPairs(f func(a, b []byte) int64) impl {
	return total(intRows(func(in []*vector.Vector, i int) int64 { return f(in[0].Bytes(i), in[1].Bytes(i)) }))
}

func textTest(f func(a, b []byte) bool) impl {
	return textPairs(func(a, b []byte) int64 { return bit(f(a, b)) })
}

// bindConcat binds ||, which is NULL if an operand is, and CONCAT, which skips NULLs.
func bindConcat(name string, args []Expr) (Expr, error) {
	binary := func(e Expr) bool { return e.Type().Kind == vector.Binary }
	if slices.ContainsFunc(args, binary) || name == "||" && slices.ContainsFunc(args, isNull) {
		return nil, noKernel(name, args)
	}
	args, err := castAll(args, varchar)
	if err != nil {
		return nil, err
	}
	join := bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
		for _, v := range in {
			if !v.IsNull(i) {
				dst = append(dst, v.Bytes(i)...)
			}
		}
		return dst, nil
	})
	if name == "||" {
		return build(name, varchar, total(join), args...), nil
	}
	return build(name, varchar, lenient(join), args...), nil
}

func appendMapped(dst, s []byte, f func(rune) rune) []byte {
	for len(s) > 0 {
		r, size := utf8.DecodeRune(s)
		dst, s = utf8.AppendRune(dst, f(r)), s[size:]
	}
	return dst
}

func mapText(f func(rune) rune) impl {
	return textRows(func(dst []byte, in []*vector.Vector, i int) []byte { return appendMapped(dst, in[0].Bytes(i), f) })
}

// skipChars returns s without its first n characters.
func skipChars(s []byte, n int64) []byte {
	for ; n > 0 && len(s) > 0; n-- {
		_, size := utf8.DecodeRune(s)
		s = s[size:]
	}
	return s
}

func firstChars(s []byte, n int64) []byte { return s[:len(s)-len(skipChars(s, n))] }

func countChars(s []byte) int64 { return int64(utf8.RuneCount(s)) }

// substringOf limits positions and lengths to 32 bits, as DuckDB does.
func substringOf() impl {
	room := span{vector.Widen(-math.MaxUint32 - 1), vector.Widen(math.MaxUint32)}
	how := partial(bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
		for _, v := range in[1:] {
			if !room.holds(v.Wide(i)) {
				return nil, overflow(vector.Text(v, i), integer)
			}
		}
		return append(dst, substring(in[0].Bytes(i), in, i)...), nil
	}))
	how.safe = func(c *call) bool {
		return !slices.ContainsFunc(c.args[1:], func(e Expr) bool { return !room.holds(spanOf(e).lo) || !room.holds(spanOf(e).hi) })
	}
	return how
}

// substring counts a negative start from the end, and a negative length backwards.
func substring(s []byte, in []*vector.Vector, i int) []byte {
	start, length := in[1].Ints[i], int64(math.MaxUint32)
	if len(in) > 2 {
		length = in[2].Ints[i]
	}
	if start < 0 {
		start += countChars(s)
	} else {
		start--
	}
	from, to := max(min(start, start+length), 0), max(start, start+length)
	return firstChars(skipChars(s, from), to-from)
}

func left(dst []byte, in []*vector.Vector, i int) []byte {
	s, n := in[0].Bytes(i), in[1].Ints[i]
	if n < 0 {
		n += countChars(s)
	}
	return append(dst, firstChars(s, n)...)
}

func right(dst []byte, in []*vector.Vector, i int) []byte {
	s, n := in[0].Bytes(i), max(in[1].Ints[i], -math.MaxInt64)
	if n < 0 {
		return append(dst, skipChars(s, -n)...)
	}
	return append(dst, skipChars(s, countChars(s)-n)...)
}

// trim removes the characters of the second argument, or else spaces, but not
// tabs or line breaks.
func trim(cut func([]byte, func(rune) bool) []byte) impl {
	return impl{safe: always, kernel: func(*call) kernel {
		var set []byte
		listed := func(r rune) bool { return bytes.ContainsRune(set, r) }
		space := func(r rune) bool { return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) }
		return bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
			if len(in) == 1 {
				return append(dst, cut(in[0].Bytes(i), space)...), nil
			}
			set = in[1].Bytes(i)
			return append(dst, cut(in[0].Bytes(i), listed)...), nil
		})
	}}
}

func replace(dst []byte, in []*vector.Vector, i int) []byte {
	s, old := in[0].Bytes(i), in[1].Bytes(i)
	for len(old) > 0 {
		before, after, found := bytes.Cut(s, old)
		if !found {
			break
		}
		dst, s = append(append(dst, before...), in[2].Bytes(i)...), after
	}
	return append(dst, s...)
}

func position(s, part []byte) int64 {
	at := bytes.Index(s, part)
	if at < 0 {
		return 0
	}
	return countChars(s[:at]) + 1
}

// splitPart counts a negative number from the end. An empty separator splits
// into characters.
func splitPart(dst []byte, in []*vector.Vector, i int) []byte {
	s, separator, n := in[0].Bytes(i), in[1].Bytes(i), in[2].Ints[i]
	if n < 0 {
		n += int64(bytes.Count(s, separator)) + 2*bit(len(separator) > 0)
	}
	if n <= 0 {
		return dst
	}
	if len(separator) == 0 {
		return append(dst, firstChars(skipChars(s, n-1), 1)...)
	}
	for ; n > 1 && len(s) > 0; n-- {
		_, s, _ = bytes.Cut(s, separator)
	}
	s, _, _ = bytes.Cut(s, separator)
	return append(dst, s...)
}

// mostPadding bounds the memory that a batch of padded strings takes.
const mostPadding = 1 << 16

func pad(before bool) impl {
	return partial(bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
		width, filler := in[1].Ints[i], in[2].Bytes(i)
		s := firstChars(in[0].Bytes(i), width)
		missing := width - countChars(s)
		if missing > mostPadding || missing > 0 && len(filler) == 0 {
			return nil, fault.New(fault.InvalidParameter, "cannot pad to %d characters with %q", width, filler).
				WithHint("Pad with at least one character, and by at most %d.", mostPadding)
		}
		if !before {
			dst = append(dst, s...)
		}
		for ; missing > 0; missing -= countChars(filler) {
			dst = append(dst, firstChars(filler, missing)...)
		}
		if before {
			dst = append(dst, s...)
		}
		return dst, nil
	}))
}

func length(in []*vector.Vector, i int) int64 { return countChars(in[0].Bytes(i)) }

func firstCode(in []*vector.Vector, i int) int64 {
	r, size := utf8.DecodeRune(in[0].Bytes(i))
	return int64(r) * bit(size > 0)
}

func md5Hex(dst []byte, in []*vector.Vector, i int) []byte {
	sum := md5.Sum(in[0].Bytes(i))
	return hex.AppendEncode(dst, sum[:])
}

// upper and lower follow DuckDB's Unicode tables where they differ from Go's.
func upper(r rune) rune {
	if r == 'ß' {
		return 'ẞ'
	}
	return unicode.ToUpper(r)
}

func lower(r rune) rune { return unicode.ToLower(r) }
