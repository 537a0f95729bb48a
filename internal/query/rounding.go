package query

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/vector"
)

// DuckDB adds floats one by one, so where large terms cancel, its result may be off
// by far more than a share of itself. To learn by how much, the query is run twice
// more, with each aggregate of floats moved up and then down by the bound on its
// rounding error. What that does to a value is the slack that the value gets.

// errorBounds bounds the error of each aggregate by 2⁻⁵² times its number of terms,
// times the given aggregate of the terms' sizes.
var errorBounds = map[string]string{
	"sum": "sum", "fsum": "sum", "kahan_sum": "sum", "avg": "avg", "mean": "avg", "favg": "avg",
	"stddev": "max", "stddev_samp": "max", "stddev_pop": "max", "sem": "max",
	"variance": "max", "var_samp": "max", "var_pop": "max",
}

// statistics are aggregates with no simple bound. They are moved by a fixed amount.
var statistics = []string{
	"corr", "covar_pop", "covar_samp", "skewness", "kurtosis", "kurtosis_pop",
	"regr_slope", "regr_intercept", "regr_r2", "regr_sxx", "regr_sxy", "regr_syy", "regr_avgx", "regr_avgy",
}

// shifter moves the aggregates of a query in one direction.
type shifter struct {
	sign  int
	calls int
}

func (s *shifter) rewrite(terms []ast.Term) (out []ast.Term) {
	terms = slices.Clone(terms)
	for i := range terms {
		terms[i].Inner = s.rewrite(terms[i].Inner)
	}
	for i := 0; i < len(terms); i++ {
		name := terms[i].Lower()
		if !terms[i].Call || ast.TermAt(terms, i-1).Is(".") || errorBounds[name] == "" && !slices.Contains(statistics, name) {
			out = append(out, terms[i])
			continue
		}
		end := i + 2
		for _, suffix := range []string{"filter", "over"} {
			if ast.TermAt(terms, end).Is(suffix) && end+1 < len(terms) {
				end += 2
			}
		}
		out, i = append(out, s.shift(terms[i:end])...), end-1
	}
	return out
}

// shift returns a call, with its FILTER and OVER, moved if its result is a DOUBLE.
func (s *shifter) shift(call []ast.Term) []ast.Term {
	name, args := call[0].Lower(), call[1].Inner
	sql := func(text string) []ast.Term { return []ast.Term{verbatim(text, call[0].Pos)} }
	if ast.TermAt(args, 0).Is("distinct", "all") {
		args = args[1:]
	}
	over := func(function string) []ast.Term {
		return slices.Concat(sql(function+"(abs(TRY_CAST("), args[:indexOf(args, 0, "order")], sql("AS DOUBLE)))"), call[2:])
	}
	value, bound := slices.Concat(sql("TRY_CAST("), call, sql("AS DOUBLE)")), sql("1e-9")
	if size := errorBounds[name]; size != "" {
		bound = slices.Concat(sql("pow(2, -52) *"), over("count"), sql("*"), over(size))
	}
	if strings.HasPrefix(name, "var") {
		bound = slices.Concat(bound, sql("* sqrt("), value, sql(")"))
	}
	// Each call moves by another multiple, or the difference of two would not move.
	s.calls++
	moved := slices.Concat(value, sql(fmt.Sprintf("+ %d *", s.sign*s.calls)), bound)
	if errorBounds[name] == "max" {
		moved = slices.Concat(sql("abs("), moved, sql(")"))
	}
	return slices.Concat(sql("(CASE WHEN typeof("), call, sql(") = 'DOUBLE' THEN cast_to_type("), moved, sql(","), call, sql(") ELSE"), call, sql("END)"))
}

// slack returns how far DuckDB's rounding may have moved each float of the rows that
// have the given keys, which are hashes of the rest of a row.
func (s *session) slack(ctx context.Context, columns []vector.Field, keys map[uint64]bool) (map[uint64][]float64, error) {
	var runs [2]map[uint64][][]float64 // by key and float, the values of all rows
	for i, sign := range []int{1, -1} {
		shifted, q := shifter{sign: sign}, *s.query
		if q.Terms = shifted.rewrite(q.Terms); shifted.calls == 0 {
			return nil, nil
		}
		sql, _ := s.spell(&q)
		values, split := map[uint64][][]float64{}, splitter{columns: columns}
		var row []byte
		err := s.conn.Each(ctx, sql, func(b *vector.Batch) error {
			for r := range b.Len {
				row = vector.AppendRow(row[:0], b.Cols, r)
				if err := split.row(row); err != nil {
					return err
				}
				if key := xxh3.Hash(split.rest); keys[key] {
					if values[key] == nil {
						values[key] = make([][]float64, len(split.floats))
					}
					for j, f := range split.floats[:min(len(split.floats), len(values[key]))] {
						values[key][j] = append(values[key][j], f.value)
					}
				}
			}
			return nil
		})
		if err != nil {
			// A moved value may be one that a function refuses. The differences then stand.
			return nil, ctx.Err()
		}
		runs[i] = values
	}
	slack := map[uint64][]float64{}
	for key, up := range runs[0] {
		for j, down := range runs[1][key] {
			slack[key] = append(slack[key], widestGap(up[j], down))
		}
	}
	return slack, nil
}

// widestGap returns the greatest finite distance between values of the same rank.
func widestGap(a, b []float64) (widest float64) {
	if len(a) != len(b) {
		return 0
	}
	slices.Sort(a)
	slices.Sort(b)
	for i := range a {
		if gap := math.Abs(a[i] - b[i]); gap > widest && !math.IsInf(gap, 0) {
			widest = gap
		}
	}
	return widest
}
