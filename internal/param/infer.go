package param

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// numeric stands for the type of a decimal parameter until its value gives it one.
// That of the column beside it would round the value before comparing.
var numeric = vector.DecimalOf(28, 10)

// maxGuesses bounds the binds spent on parameters that hold up inference.
const maxGuesses = 16

// usable returns the type in which values that are declared or inferred as t are written.
func usable(t vector.Type) vector.Type {
	switch t.Kind {
	case vector.TinyInt:
		return vector.Of(vector.SmallInt)
	case vector.Decimal, vector.HugeInt:
		return numeric
	case vector.List:
		return listOf(usable(t.Fields[0].Type))
	case vector.Opaque:
		if t.Name != "JSON" {
			return vector.Of(vector.String)
		}
	}
	return t
}

func listOf(element vector.Type) vector.Type {
	return vector.Type{Kind: vector.List, Fields: []vector.Field{{Name: "element", Type: element}}}
}

// isOpen reports whether a declared type leaves the choice to the query. Text does,
// because drivers declare it for whatever they are given as a string.
func isOpen(t vector.Type) bool { return t.Kind == vector.Null || t.Kind == vector.String }

// Guess returns the types of the parameters among tokens that their declarations
// and the words before them settle. The others are of kind Null.
func Guess(tokens []token.Token, declared []vector.Type) []vector.Type {
	types := make([]vector.Type, len(declared))
	for i, t := range declared {
		if !isOpen(t) {
			types[i] = usable(t)
		}
	}
	for i, t := range tokens {
		if n := Index(t); n >= 0 && i > 0 && types[n].Kind == vector.Null && tokens[i-1].Is("limit", "offset", "first", "next") {
			types[n] = vector.Of(vector.BigInt)
		}
	}
	return types
}

// Settle makes text of the types that are still unknown, or an array of text inside ANY and ALL.
func Settle(tokens []token.Token, types []vector.Type) {
	for i, t := range tokens {
		if n := Index(t); n >= 0 && types[n].Kind == vector.Null && i > 1 && i+1 < len(tokens) &&
			tokens[i-2].Is("any", "some", "all", "unnest") && tokens[i-1].Is("(") && tokens[i+1].Is(")") {
			types[n] = listOf(vector.Of(vector.String))
		}
	}
	for i := range types {
		if types[i].Kind == vector.Null {
			types[i] = vector.Of(vector.String)
		}
	}
}

// Describe completes types, which [Guess] began, and returns the query's columns.
func Describe(ctx context.Context, b *query.Binder, tokens []token.Token, types []vector.Type) ([]vector.Field, error) {
	inferring := infer(ctx, b, tokens, types)
	Settle(tokens, types)
	fields, err := WithSamples(types, func(constants []Constant) ([]vector.Field, error) {
		return b.Columns(ctx, func(terms []ast.Term) []ast.Term { return Fill(terms, constants) })
	})
	if err != nil {
		// A wrong name is a better clue than what follows from taking every parameter for text.
		return nil, cmp.Or(inferring, err)
	}
	return fields, nil
}

// WithSamples calls describe with a constant of each type. NULLs are the second
// choice, because DuckDB gives no type to most expressions of a NULL.
//
// A decimal column whose scale depends on the values is given no precision.
func WithSamples(types []vector.Type, describe func([]Constant) ([]vector.Field, error)) ([]vector.Field, error) {
	samples, nulls := make([]Constant, len(types)), make([]Constant, len(types))
	for i, t := range types {
		samples[i], nulls[i] = sample(t), Null(t)
	}
	fields, err := describe(samples)
	if err != nil && len(types) > 0 && fault.CodeOf(err) != "" {
		return describe(nulls)
	}
	if err != nil || !slices.ContainsFunc(fields, func(f vector.Field) bool { return f.Type.Kind == vector.Decimal }) {
		return fields, err
	}
	others := slices.Clone(samples)
	for i, t := range types {
		if t.IsInteger() {
			others[i] = cast("'0'", t)
		} else if t.Kind == vector.Decimal {
			others[i] = cast("'1'", vector.DecimalOf(wholeDigits, 0))
		}
	}
	if slices.Equal(others, samples) {
		return fields, nil
	}
	changed, _ := describe(others) // values that do not suit their places tell nothing
	for i, f := range changed[:min(len(changed), len(fields))] {
		if fields[i].Type.Kind == vector.Decimal && !f.Type.Equal(fields[i].Type) {
			fields[i].Type = vector.Of(vector.Decimal)
		}
	}
	return fields, nil
}

// AnyDecimal reports whether t is a decimal whose precision and scale are left to its values.
func AnyDecimal(t vector.Type) bool { return t.Kind == vector.Decimal && t.Precision == 0 }

func sample(t vector.Type) Constant {
	switch k := t.Kind; {
	case t.IsNumeric(), k == vector.Bool, k == vector.Binary, k == vector.Opaque:
		return cast("'1'", t)
	case k == vector.String:
		return cast("'day'", t) // also a unit, a format and a pattern, which some functions check as they are bound
	case k == vector.Time:
		return cast("'00:00'", t)
	case k >= vector.Date && k <= vector.TimestampTZNS:
		return cast("'2000-01-01'", t)
	case k == vector.Interval:
		return cast("'1 day'", t)
	case k == vector.UUID:
		return cast("'00000000-0000-0000-0000-000000000000'", t)
	case k == vector.List:
		return cast("[]", t)
	}
	return Null(t)
}

// infer fills in the types that DuckDB can tell from the query.
func infer(ctx context.Context, b *query.Binder, tokens []token.Token, types []vector.Type) error {
	unknown := func() (numbers []int) {
		for _, t := range tokens {
			if n := Index(t); n >= 0 && types[n].Kind == vector.Null {
				numbers = append(numbers, n)
			}
		}
		slices.Sort(numbers)
		return slices.Compact(numbers)
	}
	// try binds with the given parameters taken for text, and reports whether that told anything.
	try := func(asText []int) (bool, error) {
		constants, arrays := make([]Constant, len(types)), map[int]bool{}
		for i, t := range types {
			if constants[i] = Constant("$" + nameOf(i)); t.Kind != vector.Null {
				constants[i] = sample(t)
			}
		}
		for _, i := range asText {
			constants[i] = sample(vector.Of(vector.String))
		}
		found, err := b.Parameters(ctx, func(terms []ast.Term) []ast.Term { return Fill(simplifier{types, arrays}.simplify(terms), constants) })
		for i := range types {
			if t, ok := found[nameOf(i)]; ok && arrays[i] {
				types[i] = listOf(usable(t))
			} else if ok {
				types[i] = usable(t)
			}
		}
		return len(found) > 0, err
	}
	// A parameter that DuckDB cannot place hides those that it binds later, and it
	// does not say which that is. So each in turn is set aside, and then all but one.
	for guesses := maxGuesses; len(unknown()) > 0; {
		told, err := try(nil)
		if err != nil {
			return err
		}
		left := unknown()
		for i := 0; !told && len(left) > 1 && i < len(left) && guesses > 0; i, guesses = i+1, guesses-1 {
			if told, _ = try(left[i : i+1]); !told && len(left) > 2 { // a wrong guess fails, and tells nothing
				told, _ = try(slices.Concat(left[:i], left[i+1:]))
			}
		}
		if !told {
			break
		}
	}
	return nil
}

func nameOf(index int) string { return "p" + strconv.Itoa(index) }
