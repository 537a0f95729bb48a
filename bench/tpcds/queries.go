package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/sqlparse"
)

// The changes that the queries' views go through, one after the other.
var (
	insertStep = scenario{name: "insert", edit: onFacts(appendNewest)}
	deleteStep = scenario{
		name:   "insert_then_delete",
		rounds: []func(table) edit{onFacts(appendNewest), onFacts(maskOldest)},
		edit: onFacts(func(t table) edit {
			both := maskOldest(t)
			both.add = appendNewest(t).add
			return both
		}),
	}
)

// queryViews returns a view of each query of DuckDB's tpcds extension: q01 to q99.
func queryViews(ctx context.Context) (views []view, err error) {
	db, err := duck.Open(duck.Config{Threads: 1})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	conn, err := db.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	rows, err := conn.Text(ctx, "SELECT printf('q%02d', query_nr), query FROM tpcds_queries() ORDER BY query_nr")
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		v, err := queryView(row[0], row[1])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", row[0], err)
		}
		views = append(views, v)
	}
	return views, nil
}

// queryView makes a view of a query, which it changes only by giving each table its schema.
func queryView(name, text string) (view, error) {
	q, err := sqlparse.ParseQuery(text)
	if err != nil {
		return view{}, err
	}
	var qualified strings.Builder
	done := q.Pos
	ast.WalkTerms(q.Terms, func(rest []ast.Term) {
		if t := rest[0].Table; t != nil {
			qualified.WriteString(q.Source[done:t.Pos] + namespace + ".")
			done = t.Pos
		}
	})
	qualified.WriteString(q.Source[done : q.Pos+len(q.Text)])
	return view{
		name:   name,
		create: fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s", name, &qualified),
		// A subquery has no two columns of one name.
		query:   "SELECT * FROM " + duck.Subquery(qualified.String()),
		tables:  each(q.Tables, func(t ast.TableName) string { return t.Name }),
		unnamed: true,
		limited: slices.ContainsFunc(q.Terms, func(t ast.Term) bool { return t.Is("limit") }),
	}, nil
}

// runQueries takes each query's view, alone, through the insert and the delete.
func (r *runner) runQueries(ctx context.Context) error {
	if len(r.queries) == 0 {
		return nil
	}
	return r.withTPCDS(ctx, func(cache string, tables []table) error {
		cfg := r.config
		cfg.views = cfg.queries
		b, err := openBench(ctx, cfg, cache, "lake", tables, usualLayout)
		if err != nil {
			return err
		}
		deleted, err := b.lake.after(ctx, deleteStep)
		if err != nil {
			return err
		}
		// Deletion vectors leave the data files as the insert did.
		inserted := version{Metadata: deleted.Earlier[0], Files: deleted.Files, Changed: deleted.Changed}
		return b.withVerifier(ctx, insertStep, func(afterInsert *verifier) error {
			return b.withVerifier(ctx, deleteStep, func(afterDelete *verifier) error {
				if r.prepareOnly {
					return nil
				}
				for _, v := range r.queries {
					alone := *b
					alone.views, alone.built = []view{v}, false
					result, err := measureQuery(ctx,
						trial{bench: &alone, verifier: afterInsert, scenario: insertStep, after: inserted},
						trial{bench: &alone, verifier: afterDelete, scenario: deleteStep, after: deleted})
					if ctx.Err() != nil {
						return ctx.Err()
					} else if err != nil {
						log.Printf("%s failed: %v", v.name, err)
						result.Error, result.verdict = err.Error(), verdict{WrongViews: []string{v.name}}
					}
					r.report.Queries = append(r.report.Queries, result)
					if err := r.announce(queryHeads, result.cells()); err != nil {
						return err
					}
				}
				return nil
			})
		})
	})
}

// measureQuery builds the one view of two trials, and refreshes it after each.
func measureQuery(ctx context.Context, insert, remove trial) (q queryResult, err error) {
	v := insert.views[0]
	q.Name, insert.verdict, remove.verdict = v.name, verdict{}, verdict{}
	for _, t := range insert.lake.tables {
		if slices.Contains(v.tables, t.name) {
			q.TableRows, q.ChangedRows = q.TableRows+t.rows, q.ChangedRows+t.held
		}
	}
	if err := insert.preload(); err != nil {
		return q, err
	}
	if insert.wants(duckDBTime) {
		rival, err := insert.repeat(func(int) (outcome, error) {
			o, _, err := insert.recompute(ctx, insert.views, insert.rivalRows)
			return o, err
		})
		if err != nil {
			return q, err
		}
		q.DuckDBSeconds = rival.Seconds
	}
	built, err := insert.build(ctx, task{})
	if err != nil {
		return q, err
	}
	q.BuildSeconds = built.Seconds
	warm, err := insert.repeat(func(int) (outcome, error) { return insert.warm(ctx, task{CPUProfile: insert.cpuProfile}) })
	if err == nil {
		q.Insert, err = insert.checkStep(ctx, warm)
	}
	if err != nil {
		return q, err
	}
	cold, err := remove.start(ctx, remove.after.Metadata, task{})
	if err == nil {
		q.Delete, err = remove.checkStep(ctx, cold)
	}
	q.PeakMemoryBytes = max(built.PeakMemoryBytes, warm.PeakMemoryBytes, cold.PeakMemoryBytes)
	if q.verdict = insert.verdict; q.Verified {
		q.verdict = remove.verdict
	}
	return q, err
}

// checkStep verifies the views that a refresh has left, and sums the refresh up.
func (t trial) checkStep(ctx context.Context, o outcome) (queryStep, error) {
	step := queryStep{Seconds: o.Seconds, RowsRead: o.RowsRead}
	var m measurement
	err := t.readHistory(ctx, &m, t.views)
	step.Recomputed = strings.Join(m.Recomputed, ", ")
	return step, errors.Join(err, t.check(ctx, t.dir, t.views))
}

// agreesButForTies reports whether mvd's own check, which lets ties under a LIMIT
// fall either way, finds nothing wrong with a view.
func agreesButForTies(ctx context.Context, db *mvd.DB, name string) (agrees bool, err error) {
	rows, err := db.Verify(ctx, name)
	if err != nil {
		return false, err
	}
	return !rows.Next(), errors.Join(rows.Err(), rows.Close())
}
