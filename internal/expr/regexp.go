package expr

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// regexpFunction is one of Redshift's REGEXP functions. Its arguments are the
// text, the pattern, some with defaults, and last the parameters.
type regexpFunction struct {
	result   vector.Type
	defaults []Expr
	// letters are the parameters that it takes.
	letters string
	rows    func(search *searcher) kernel
}

func init() {
	operator("~,~*,similar to", 2, 2, bindMatch)

	one, none := Int(1, bigint), Settle(String(""))
	regexpFunction{integer, []Expr{one, none}, "cip", countMatches}.define("regexp_count", "regexp_count")
	regexpFunction{integer, []Expr{one, one, Int(0, bigint), none}, "ciep", locateMatch}.define("regexp_instr", "regexp_instr")
	regexpFunction{varchar, []Expr{one, one, none}, "ciep", extractMatch}.define("regexp_substr", "regexp_substr")
	regexpFunction{varchar, []Expr{none, one, none}, "cip", replaceMatches}.define("regexp_replace", "mvd_regexp_replace")

	// DuckDB has a function of this name, which a macro hides but for its form with options.
	// Those have no type, or CREATE MACRO would refuse them for not being constant.
	f := registry["regexp_replace"]
	bind := f.bind
	f.bind = func(name string, args []Expr) (Expr, error) {
		if len(args) == 4 && !args[3].Type().IsInteger() {
			return nil, noKernel(name, args)
		}
		return bind(name, args)
	}
	f.macro = "(s, p) AS mvd_regexp_replace(s, p), (s, p, r) AS mvd_regexp_replace(s, p, r), " +
		"(s, p, r, x) AS mvd_regexp_replace_4(s, p, r, x), (s, p, r, n, f) AS mvd_regexp_replace(s, p, r, n, f)"
	// A macro with a typed parameter binds its arguments twice, which doubles at each level of nested calls.
	f.innerMacro = "mvd_regexp_replace_4(s, p, r, options) AS system.main.regexp_replace(s, p, r, options), " +
		"(s, p, r, n BIGINT) AS mvd_regexp_replace(s, p, r, n)"
	define("regexp_replace", f)
}

func (f regexpFunction) define(name, hostedAs string) {
	params := []vector.Type{varchar, varchar}
	for _, d := range f.defaults {
		params = append(params, d.Type())
	}
	bind := func(_ string, args []Expr) (Expr, error) {
		args, err := conform(name, slices.Concat(args, f.defaults[len(args)-2:]), params...)
		if err != nil {
			return nil, err
		}
		pattern, fixed := constantText(args[1])
		if parameters, ok := constantText(args[len(args)-1]); ok && fixed {
			if err := (&searcher{letters: f.letters}).use([]byte(pattern), []byte(parameters)); err != nil {
				return nil, err
			}
		}
		return build(name, f.result, impl{
			kernel: func(*call) kernel { return f.rows(&searcher{letters: f.letters}) },
			safe:   func(*call) bool { return fixed && constant(args[len(args)-1]) != nil },
		}, args...), nil
	}
	generic(name, 2, len(params), bind)
	for n := 2; n <= len(params); n++ {
		host(hostedAs, f.result, bind, params[:n]...)
	}
}

func compileRegexp(prefix, pattern, suffix string) (*regexp.Regexp, error) {
	// Alone first, or the brackets around it could pair with its own.
	_, err := syntax.Parse(pattern, syntax.Perl)
	var re *regexp.Regexp
	if err == nil {
		re, err = regexp.Compile(prefix + pattern + suffix)
	}
	if err != nil {
		return nil, fault.New(fault.InvalidText, "%q is not a valid regular expression: %s", pattern, strings.TrimPrefix(err.Error(), "error parsing regexp: ")).
			WithHint("Patterns have RE2's syntax, which lacks look-around and back-references.")
	}
	return re, nil
}

// bindMatch binds ~, ~* and DuckDB's SIMILAR TO, whose pattern is a regular
// expression for the whole text.
func bindMatch(name string, args []Expr) (Expr, error) {
	args, err := conform(name, args, varchar, varchar)
	if err != nil {
		return nil, err
	}
	around := map[string][2]string{"~*": {"(?i)", ""}, "similar to": {`\A(?:`, `)\z`}}[name]
	compile := func(pattern string) (*regexp.Regexp, error) { return compileRegexp(around[0], pattern, around[1]) }
	how := impl{kernel: func(*call) kernel {
		compiled := lastParsed(compile)
		return eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
			re, err := compiled(in[1].Bytes(i))
			if err == nil {
				out.Ints[i] = bit(re.Match(in[0].Bytes(i)))
			}
			return err
		})
	}}
	if pattern, ok := constantText(args[1]); ok {
		if _, err := compile(pattern); err != nil {
			return nil, fault.New(fault.Unsupported, "the pattern '%s'", pattern)
		}
		how.safe = always
	}
	return build(name, boolean, how, args...), nil
}

// searcher holds the latest pattern, compiled. It serves one goroutine.
type searcher struct {
	letters             string
	pattern, parameters string
	re                  *regexp.Regexp
	// group is 1 under the parameter e, if the pattern has a group, and else 0.
	group int
}

func (s *searcher) use(pattern, parameters []byte) (err error) {
	if s.re != nil && string(pattern) == s.pattern && string(parameters) == s.parameters {
		return nil
	}
	s.re, s.pattern, s.parameters = nil, string(pattern), string(parameters)
	if strings.Trim(s.parameters, s.letters) != "" {
		return fault.New(fault.InvalidParameter, "%q is not a list of parameters for matching", s.parameters).
			WithHint("Use the letters %s.", strings.Join(strings.Split(s.letters, ""), ", "))
	}
	flags := "(?s)"
	if strings.LastIndexByte(s.parameters, 'i') > strings.LastIndexByte(s.parameters, 'c') {
		flags = "(?si)"
	}
	if s.re, err = compileRegexp(flags, s.pattern, ""); err != nil {
		return err
	}
	// POSIX prefers the longest match, and Perl the first alternative.
	if tree, err := syntax.Parse(s.pattern, syntax.Perl); err == nil && !strings.Contains(s.parameters, "p") && !isReluctant(tree) {
		s.re.Longest()
	}
	s.group = int(bit(strings.Contains(s.parameters, "e") && s.re.NumSubexp() > 0))
	return nil
}

// isReluctant reports whether a pattern has a repetition such as *?.
func isReluctant(tree *syntax.Regexp) bool {
	return tree.Flags&syntax.NonGreedy != 0 || slices.ContainsFunc(tree.Sub, isReluctant)
}

// start readies s for row i, and splits its text at the position in argument
// at. The rest is empty just if the position lies beyond the text.
func (s *searcher) start(in []*vector.Vector, i, at int) (skipped, rest []byte, err error) {
	text := in[0].Bytes(i)
	rest = skipChars(text, max(in[at].Ints[i], 1)-1)
	return text[:len(text)-len(rest)], rest, s.use(in[1].Bytes(i), in[len(in)-1].Bytes(i))
}

// nth returns the bounds of a match, counted from 1, or of its group.
func (s *searcher) nth(text []byte, occurrence int64) (from, to int, found bool) {
	matches := s.re.FindAllSubmatchIndex(text, int(occurrence))
	if int64(len(matches)) < occurrence {
		return 0, 0, false
	}
	bounds := matches[occurrence-1][2*s.group:]
	return bounds[0], bounds[1], bounds[0] >= 0
}

func countMatches(s *searcher) kernel {
	return eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		_, rest, err := s.start(in, i, 2)
		if out.Ints[i] = 0; err == nil && len(rest) > 0 {
			out.Ints[i] = int64(len(s.re.FindAllIndex(rest, -1)))
		}
		return err
	})
}

func locateMatch(s *searcher) kernel {
	return eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		skipped, rest, err := s.start(in, i, 2)
		occurrence := in[3].Ints[i]
		if out.Ints[i] = 0; err != nil || len(rest) == 0 || occurrence < 1 || occurrence > countChars(in[0].Bytes(i)) {
			return err
		}
		if from, to, found := s.nth(rest, occurrence); found {
			if in[4].Ints[i] != 0 {
				from = to
			}
			out.Ints[i] = countChars(skipped) + countChars(rest[:from]) + 1
		}
		return nil
	})
}

func extractMatch(s *searcher) kernel {
	return func(out *vector.Vector, in []*vector.Vector) error {
		out.Dict = &vector.Strings{}
		return eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
			_, rest, err := s.start(in, i, 2)
			var match []byte
			switch occurrence := in[3].Ints[i]; {
			case err != nil:
				return err
			case len(rest) == 0:
			case occurrence < 1 || occurrence > countChars(in[0].Bytes(i)):
				out.SetNull(i)
				return nil
			default:
				if from, to, found := s.nth(rest, occurrence); found {
					match = rest[from:to]
				}
			}
			out.Ints[i] = int64(out.Dict.Add(match))
			return nil
		})(out, in)
	}
}

func replaceMatches(s *searcher) kernel {
	return bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
		skipped, rest, err := s.start(in, i, 3)
		if dst = append(dst, skipped...); err != nil || len(rest) == 0 {
			return dst, err
		}
		done := 0
		for _, match := range s.re.FindAllSubmatchIndex(rest, -1) {
			dst, done = appendReplacement(append(dst, rest[done:match[0]]...), in[2].Bytes(i), rest, match), match[1]
		}
		return append(dst, rest[done:]...), nil
	})
}

// appendReplacement reads \1 and $1 as a group, and \\ and \$ as the second character.
func appendReplacement(dst, template, text []byte, match []int) []byte {
	for i := 0; i < len(template); i++ {
		c, next := template[i], byte(0)
		if i+1 < len(template) {
			next = template[i+1]
		}
		switch group := 2 * int(next-'0'); {
		case (c == '\\' || c == '$') && next-'0' <= 9:
			if i++; group < len(match) && match[group] >= 0 {
				dst = append(dst, text[match[group]:match[group+1]]...)
			}
		case c == '\\' && (next == '\\' || next == '$'):
			dst, i = append(dst, next), i+1
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
