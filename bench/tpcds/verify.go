package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/vector"
)

// verifier compares views with the rows that a scenario must lead to. DuckDB works
// those out from the generated data, without the lake.
type verifier struct {
	conn     *duck.Conn
	expected map[string]expectation
	// verdict sums up the checks so far.
	verdict verdict
}

// expectation is what one view must hold.
type expectation struct {
	fields []vector.Field
	// path is a Parquet file of the rows.
	path string
}

// withVerifier calls fn once the cache has the expected rows of every view.
func (b *bench) withVerifier(ctx context.Context, s scenario, fn func(*verifier) error) error {
	truth := func(t table) string { return s.on(t).result(t) }
	return b.withTables(ctx, truth, func(conn *duck.Conn) (err error) {
		expected := map[string]expectation{}
		for _, v := range b.views {
			definition := []string{v.query}
			for _, t := range b.lake.tables {
				if slices.Contains(v.tables, t.name) {
					definition = append(definition, truth(t))
				}
			}
			path := filepath.Join(b.cache, "expected", v.name+"-"+digest(definition...)+".parquet")
			if expected[v.name], err = expect(ctx, conn, v, path); err != nil {
				return fmt.Errorf("work out %s: %w", v.name, err)
			}
		}
		return fn(&verifier{conn: conn, expected: expected})
	})
}

// expect writes the rows of a view's SELECT to path, unless an earlier run has.
func expect(ctx context.Context, conn *duck.Conn, v view, path string) (e expectation, err error) {
	e.path = path
	if e.fields, err = conn.Describe(ctx, v.query); err != nil {
		return e, err
	}
	var typed []string
	for i := range e.fields {
		f := &e.fields[i]
		if f.Type.Kind == vector.HugeInt {
			f.Type = vector.DecimalOf(38, 0) // as it leaves mvd
		}
		typed = append(typed, fmt.Sprintf("%s::%s AS %[1]s", duck.Ident(f.Name), duck.TypeName(f.Type)))
	}
	return e, once(path, func(partial string) error {
		return conn.Exec(ctx, fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s (FORMAT parquet)", strings.Join(typed, ", "), duck.Subquery(v.query), duck.Literal(partial)))
	})
}

// check adds to the verdict the views of a state directory whose rows or columns are wrong.
func (c *verifier) check(ctx context.Context, dir string, views []view) (err error) {
	db, err := mvd.Open(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	for _, v := range views {
		difference, err := c.compare(ctx, db, v)
		if err != nil {
			return fmt.Errorf("verify %s: %w", v.name, err)
		}
		if difference != "" {
			log.Printf("%s is wrong: %s", v.name, difference)
			if !slices.Contains(c.verdict.WrongViews, v.name) {
				c.verdict.WrongViews = append(c.verdict.WrongViews, v.name)
			}
		}
	}
	c.verdict.Verified = len(c.verdict.WrongViews) == 0
	return nil
}

// compare describes how a view differs from its expected rows, or returns "".
func (c *verifier) compare(ctx context.Context, db *mvd.DB, v view) (difference string, err error) {
	e := c.expected[v.name]
	err = readView(ctx, db, v.name, func(fields []vector.Field, rows duck.Producer) error {
		if v.unnamed && len(fields) == len(e.fields) {
			fields = slices.Clone(fields)
			for i := range fields {
				fields[i].Name = e.fields[i].Name
			}
		}
		if got, want := duck.Columns(fields), duck.Columns(e.fields); got != want {
			difference = fmt.Sprintf("its columns are %s, not %s", got, want)
			return nil
		}
		return c.conn.Load(ctx, "stored", fields, rows)
	})
	if err != nil || difference != "" {
		return difference, err
	}
	rows, err := c.conn.Text(ctx, e.difference("stored"))
	if err == nil {
		err = c.conn.Exec(ctx, "DROP TABLE stored")
	}
	if err != nil || len(rows) == 0 {
		return "", err
	}
	if v.limited {
		if agrees, err := agreesButForTies(ctx, db, v.name); err != nil {
			return "", err
		} else if agrees {
			log.Printf("%s differs from DuckDB only in ties under its LIMIT", v.name)
			return "", nil
		}
	}
	return rows[0][0], nil
}

// difference selects a sentence on a row in which a table differs from e, if it does.
func (e expectation) difference(table string) string {
	var exact, floats, tests []string
	for _, f := range e.fields {
		name := duck.Ident(f.Name)
		test := fmt.Sprintf("got.%s IS NOT DISTINCT FROM want.%[1]s", name)
		if f.Type.Layout() == vector.FloatLayout {
			floats = append(floats, name)
			test += fmt.Sprintf(" OR abs(got.%s - want.%[1]s) <= 1e-9 * abs(want.%[1]s)", name)
		} else {
			exact = append(exact, name)
		}
		tests = append(tests, "("+test+")")
	}
	file, columns := fmt.Sprintf("read_parquet(%s)", duck.Literal(e.path)), strings.Join(append(exact, floats...), ", ")
	if len(floats) == 0 {
		// Copies of a row cancel, which takes one hash table and no sort.
		return fmt.Sprintf(`
			SELECT concat('its surplus of ', row(%s)::VARCHAR, ' is ', sum(_copies))
			FROM (SELECT *, 1 AS _copies FROM %s UNION ALL SELECT *, -1 FROM %s)
			GROUP BY %[1]s HAVING sum(_copies) <> 0 LIMIT 1`, columns, table, file)
	}
	// Rows are paired by rank. Floats sort last, so rounding cannot change the pairs
	// of rows that differ in anything else.
	ranked := fmt.Sprintf("SELECT row_number() OVER (ORDER BY %s) AS _rank, * FROM ", columns)
	return fmt.Sprintf(`
		SELECT concat('it has ', got::VARCHAR, ' in place of ', want::VARCHAR)
		FROM (%s%s) got FULL JOIN (%[1]s%[3]s) want ON got._rank = want._rank
		WHERE (got._rank = want._rank AND %[4]s) IS NOT TRUE
		ORDER BY coalesce(got._rank, want._rank) LIMIT 1`, ranked, table, file, strings.Join(tests, " AND "))
}

// readView queries all of one of mvd's views, and hands its columns and rows to fn.
func readView(ctx context.Context, db *mvd.DB, name string, fn func([]vector.Field, duck.Producer) error) (err error) {
	rows, err := db.Query(ctx, "SELECT * FROM "+duck.Ident(name))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	batches := result.Behind(rows)
	return fn(batches.Fields(), func(emit func(*vector.Batch) error) error {
		for {
			batch, err := batches.NextBatch()
			if err != nil || batch == nil {
				return err
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
	})
}
