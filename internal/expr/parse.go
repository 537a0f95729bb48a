package expr

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// parseText casts from VARCHAR. It reads the usual spellings of each type and
// refuses the rest, some of which DuckDB would read.
func parseText(t vector.Type) (impl, bool) {
	unreadable := func(text []byte) error {
		return fault.New(fault.InvalidText, "cannot read %q as a %s", text, t).
			WithHint("Leave such rows out with WHERE or CASE, or use TRY_CAST, which reads more spellings and gives NULL for the rest.")
	}
	if parse := bytesParsers[t.Kind]; parse != nil {
		return partial(bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
			if dst, ok := parse(dst, string(in[0].Bytes(i))); ok {
				return dst, nil
			}
			return nil, unreadable(in[0].Bytes(i))
		})), true
	}
	parse := valueParser(t)
	return partial(eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		x, ok := parse(string(in[0].Bytes(i)))
		if !ok {
			return unreadable(in[0].Bytes(i))
		}
		setWide(out, i, x)
		return nil
	})), parse != nil
}

var bytesParsers = map[vector.Kind]func(dst []byte, text string) ([]byte, bool){
	vector.Binary: func(dst []byte, text string) ([]byte, bool) {
		return append(dst, text...), !strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || r > 127 })
	},
	vector.UUID: func(dst []byte, text string) ([]byte, bool) {
		digits := strings.ReplaceAll(text, "-", "")
		dst, err := hex.AppendDecode(dst, []byte(digits))
		return dst, err == nil && len(digits) == 32
	},
	vector.Interval: func(dst []byte, text string) ([]byte, bool) {
		p, ok := parsePeriod(text)
		return p.appendTo(dst), ok
	},
}

var boolSpellings = map[string]int64{
	"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0,
}

// valueParser returns a reader that gives a value's slot: for a float, its bits.
func valueParser(t vector.Type) func(text string) (vector.Int128, bool) {
	var parse func(string) (int64, bool)
	switch {
	case t.IsExact():
		room := limits(t)
		return func(text string) (vector.Int128, bool) {
			x, ok := parseExact(trimSpace(text), t.Scale)
			if _, fraction, _ := strings.Cut(text, "."); t.IsInteger() && len(fraction) > vector.MaxNarrowDigits {
				return zero, false // DuckDB reads only some of these
			}
			return x, ok && room.holds(x)
		}
	case t.Kind == vector.Bool:
		parse = func(text string) (int64, bool) {
			x, ok := boolSpellings[strings.ToLower(text)]
			return x, ok
		}
	case t.Layout() == vector.FloatLayout:
		parse = func(text string) (int64, bool) {
			x, err := strconv.ParseFloat(trimSpace(text), 32<<bit(t.Kind == vector.Double))
			return int64(math.Float64bits(x)), err == nil && !strings.ContainsAny(text, "xX_")
		}
	case t.Kind == vector.Time:
		parse = func(text string) (int64, bool) {
			s := scanner{rest: trimSpace(text)}
			nanos := s.clock()
			return nanos / 1000, s.done()
		}
	case t.Kind == vector.Date, isMicros(t), t.Kind == vector.TimestampNS:
		parse = func(text string) (int64, bool) { return parseMoment(trimSpace(text), t.Kind) }
	default:
		return nil
	}
	return func(text string) (vector.Int128, bool) {
		x, ok := parse(text)
		return vector.Widen(x), ok
	}
}

func trimSpace(text string) string { return strings.Trim(text, " \t\n\v\f\r") }

// parseExact reads digits with a sign and a point, and rounds them to scale.
func parseExact(text string, scale uint8) (vector.Int128, bool) {
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if len(whole)+len(fraction) == 0 || strings.Trim(whole, "0123456789") != "" || strings.Trim(fraction, "0123456789") != "" {
		return zero, false
	}
	digit := func(i int) int64 {
		switch {
		case i < len(whole):
			return int64(whole[i] - '0')
		case i-len(whole) < len(fraction):
			return int64(fraction[i-len(whole)] - '0')
		default:
			return 0
		}
	}
	direction, kept := 1-2*bit(negative), len(whole)+int(scale)
	x := zero
	for i := range kept {
		shifted, fits := multiply(x, pow10[1])
		var ok bool
		if x, ok = add(shifted, vector.Widen(direction*digit(i))); !ok || !fits {
			return zero, false
		}
	}
	return add(x, vector.Widen(direction*bit(digit(kept) >= 5)))
}

// scanner reads dates and times. After a mismatch, done is false.
type scanner struct {
	rest string
	bad  bool
}

func (s *scanner) done() bool { return !s.bad && s.rest == "" }

func (s *scanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) expect(prefix string) { s.bad = !s.skip(prefix) || s.bad }

// number reads from fewest to most digits, whose value must not exceed limit.
func (s *scanner) number(fewest, most int, limit int64) (x int64) {
	n := 0
	for ; n < min(most, len(s.rest)) && s.rest[n]-'0' <= 9; n++ {
		x = 10*x + int64(s.rest[n]-'0')
	}
	s.rest, s.bad = s.rest[n:], s.bad || n < fewest || x > limit
	return x
}

// clock reads HH:MM[:SS[.fraction]] as nanoseconds.
func (s *scanner) clock() int64 {
	hour := s.number(1, 2, 23)
	s.expect(":")
	nanos := (hour*60 + s.number(2, 2, 59)) * 60e9
	if !s.skip(":") {
		return nanos
	}
	nanos += s.number(2, 2, 59) * 1e9
	if s.skip(".") {
		before := len(s.rest)
		fraction := s.number(1, 9, 1e9)
		nanos += fraction * int64(pow10[9-before+len(s.rest)].Lo)
	}
	return nanos
}

// offset reads Z or ±HH[:MM], if there, as microseconds.
func (s *scanner) offset() int64 {
	west := s.skip("-")
	if !west && !s.skip("+") {
		s.skip("Z")
		return 0
	}
	minutes := 60 * s.number(2, 2, 15)
	if s.skip(":") {
		minutes += s.number(2, 2, 59)
	}
	return minutes * 60e6 * (1 - 2*bit(west))
}

// parseMoment reads an ISO date, with or without a time, as a value of kind.
func parseMoment(text string, kind vector.Kind) (int64, bool) {
	s := scanner{rest: text}
	year, separator := s.number(4, 4, 9999), "-"
	if strings.HasPrefix(s.rest, "/") {
		separator = "/"
	}
	s.expect(separator)
	month := s.number(1, 2, 12)
	s.expect(separator)
	days, valid := validDate(year, month, s.number(1, 2, 31))
	var nanos, offset int64
	if s.skip(" ") || s.skip("T") {
		before := s.rest
		if nanos = s.clock(); strings.Count(before[:len(before)-len(s.rest)], ":") == 2 {
			offset = s.offset()
		}
	}
	ok := valid && s.done()
	switch micros := days*microsPerDay + nanos/1000; kind {
	case vector.Date:
		return days, ok
	case vector.Timestamp:
		return micros, ok
	case vector.TimestampTZ:
		return micros - offset, ok
	default:
		x, fits := microsToNanos(micros)
		return x + nanos%1000, ok && fits && offset == 0 && x < math.MaxInt64-1000
	}
}

// parsePeriod reads whole amounts of units, as in "1 year 2 months".
func parsePeriod(text string) (total period, ok bool) {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ' ' })
	for ; len(words) >= 2; words = words[2:] {
		amount, err := strconv.ParseInt(words[0], 10, 32)
		unit := unitNamed(words[1])
		if err != nil || words[0][0] == '+' || unit == nil || unit.length == (period{}) {
			return period{}, false
		}
		part, fits := unit.length.times(amount)
		if total, ok = total.plus(part); !ok || !fits {
			return period{}, false
		}
	}
	return total, ok && len(words) == 0
}
