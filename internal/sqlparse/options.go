package sqlparse

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a schedule may name a time zone on a host that has none

	"github.com/robfig/cron/v3"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// maxSeconds is the most that a time.Duration holds.
const maxSeconds = int64(math.MaxInt64 / time.Second)

// option describes the values of a view option and brings one to its stored form.
type option struct {
	takes string
	check func(value string) (stored string, ok bool)
}

var viewOptions = map[string]option{
	ast.OptionRefreshMode:         {"auto, incremental or full", keyword("auto", "incremental", "full")},
	ast.OptionOnSnapshotExpiry:    {"full or resume", keyword("full", "resume")},
	ast.OptionTrustCompaction:     {"true or false", boolean},
	ast.OptionPinSnapshots:        {"true or false", boolean},
	ast.OptionAutoRewrite:         {"true or false", boolean},
	ast.OptionMaxDeletedPositions: {"a whole number, 0 or more", count},
	ast.OptionTargetLag:           {"a duration such as '30 seconds' or '5 minutes'", orNone(duration)},
	ast.OptionSchedule:            {"a cron expression that comes due, such as '0 2 * * *'", orNone(schedule)},
}

// options parses (name = value, ...).
func (p *parser) options() ast.Options {
	options := ast.Options{}
	p.parenthesized(func() {
		if t := p.Peek(); !t.IsName() && t.Kind != token.String {
			_ = p.Expected("an option's name")
		}
		name := p.Next()
		option, known := viewOptions[name.Lower()]
		if !known {
			names := slices.Sorted(maps.Keys(viewOptions))
			p.Fail(name.Pos, fault.InvalidParameter, "unknown option %q", name.Value).
				Hint = strings.TrimSpace(fault.Suggest(name.Value, names) + " The options are " + strings.Join(names, ", ") + ".")
			return
		}
		if _, repeated := options[name.Lower()]; repeated {
			_ = p.Fail(name.Pos, fault.InvalidParameter, "option %s is given twice", name.Lower())
		}
		p.Expect("=")
		at, value := p.value()
		stored, ok := option.check(value)
		if !ok {
			_ = p.Fail(at, fault.InvalidParameter, "%s takes %s, not %q", name.Lower(), option.takes, value)
		}
		options[name.Lower()] = stored
	})
	return options
}

// value consumes a word, a string or a signed number.
func (p *parser) value() (pos int, value string) {
	pos = p.Peek().Pos
	if p.Accept("-") {
		value = "-"
	}
	if kind := p.Peek().Kind; kind == token.Symbol || kind == token.EOF {
		_ = p.Expected("a value")
	}
	return pos, value + p.Next().Value
}

func keyword(choices ...string) func(string) (string, bool) {
	return func(value string) (string, bool) {
		value = strings.ToLower(value)
		return value, slices.Contains(choices, value)
	}
}

// orNone also takes the empty string, which clears an option.
func orNone(check func(string) (string, bool)) func(string) (string, bool) {
	return func(value string) (string, bool) {
		if value == "" {
			return "", true
		}
		return check(value)
	}
}

func boolean(value string) (string, bool) {
	switch strings.ToLower(value) {
	case "true", "on", "yes":
		return "true", true
	case "false", "off", "no":
		return "false", true
	}
	return "", false
}

func wholeNumber(value string, least, most int64) (int64, bool) {
	n, err := strconv.ParseInt(value, 10, 64)
	return n, err == nil && least <= n && n <= most
}

func count(value string) (string, bool) {
	n, ok := wholeNumber(value, 0, math.MaxInt64)
	return strconv.FormatInt(n, 10), ok
}

// duration takes seconds, "5 minutes" or "5m".
func duration(value string) (string, bool) {
	units := map[string]int64{"": 1, "second": 1, "minute": 60, "hour": 3600, "day": 86400}
	amount, unit, _ := strings.Cut(strings.ToLower(strings.TrimSpace(value)), " ")
	if seconds, known := units[strings.TrimSuffix(strings.TrimSpace(unit), "s")]; known {
		if n, ok := wholeNumber(amount, 1, maxSeconds/seconds); ok {
			return (time.Duration(n*seconds) * time.Second).String(), true
		}
	}
	d, err := time.ParseDuration(value)
	return d.String(), err == nil && d > 0
}

func schedule(value string) (string, bool) {
	value = strings.Join(strings.Fields(value), " ")
	// The cron parser panics on a time zone that nothing follows.
	if strings.Contains(value, "TZ=") && !strings.Contains(value, " ") {
		return "", false
	}
	// Next looks five years ahead, which from this fixed date include a leap day.
	times, err := cron.ParseStandard(value)
	return value, err == nil && !times.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero()
}
