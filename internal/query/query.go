// Package query answers SELECTs with the embedded DuckDB: users' queries, the
// views that cannot be maintained, and the check of a view against its SELECT.
//
// Each statement gets a session of its own, in which a temporary view, or DuckDB's
// copy of a view, stands for each name. Its SQL may read those and nothing else:
// that is checked on DuckDB's own parse of the text. Behind that check,
// DuckDB's settings are locked and its file access is confined to the folders of
// the tables read so far.
package query

import (
	"cmp"
	"context"
	"runtime"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/shadow"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// Config configures an [Engine].
type Config struct {
	// Store holds the scratch collections of Verify and Changes, the changes of shadows,
	// and what DuckDB spills. Without it DuckDB does not spill.
	Store *store.Store
	// Threads is the number that DuckDB uses; 0 means one per core.
	Threads int
	// Memory is the bytes beyond which DuckDB spills; 0 leaves that to DuckDB.
	Memory int64
}

// Engine runs SELECTs. It starts DuckDB when it is first needed, and is safe for
// concurrent use.
type Engine struct {
	calculator duck.Calculator
	cfg        Config

	verdicts *duck.Verdicts
	results  *lru.Cache[resultKey, wholeResult]
	turns    *turns

	mu sync.Mutex
	// current may read every folder needed so far, and home has the copies of views.
	current, home *instance
}

// New returns an engine.
func New(cfg Config) *Engine {
	results, _ := lru.New[resultKey, wholeResult](mostResults) // fails only for a size below 1
	return &Engine{cfg: cfg, verdicts: duck.NewVerdicts(), results: results, turns: newTurns(cmp.Or(cfg.Threads, runtime.GOMAXPROCS(0)))}
}

// Inputs is what the names in a query stand for.
type Inputs struct {
	// Tables holds the base tables by [ast.TableName.Key].
	Tables map[string]*lake.Snapshot
	// Views is the one version of all views that the query sees.
	Views *store.Snapshot
	// Shadows holds shadows of those views, by the [ast.TableName.Key] that the query gives them.
	Shadows map[string]*shadow.View
	// System holds the rows of system views, by lower-case name.
	System map[string]*vector.Batch
	// CacheResults lets a query that depends on views alone be answered with the
	// rows that the same query had from the same versions.
	CacheResults bool
}

// Explain returns DuckDB's plan for a query, line by line.
func (e *Engine) Explain(ctx context.Context, q *ast.Query, in Inputs) ([]string, error) {
	s, err := e.open(ctx, q, in, answering)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if _, err := s.conn.Describe(ctx, s.sql); err != nil {
		return nil, s.reword(err)
	}
	plans, err := s.conn.Text(ctx, "EXPLAIN "+s.sql)
	var lines []string
	for _, plan := range plans {
		lines = append(lines, strings.Split(strings.TrimRight(plan[1], "\n"), "\n")...)
	}
	return lines, s.reword(err)
}

// Describe returns the columns that a view of q would have, reading no data.
// Repeated names are numbered.
func (e *Engine) Describe(ctx context.Context, q *ast.Query, tables map[string]*lake.Snapshot, at *store.Snapshot) ([]vector.Field, error) {
	s, err := e.open(ctx, q, Inputs{Tables: tables, Views: at}, describing)
	if err != nil {
		return nil, err
	}
	defer s.close()
	fields, err := s.conn.Describe(ctx, s.sql)
	if err != nil {
		return nil, s.reword(err)
	}
	for _, f := range fields {
		if err := duck.Storable(f); err != nil {
			return nil, err
		}
	}
	numberRepeats(fields)
	return fields, nil
}

// Recompute hands all the rows of q to emit, from one goroutine, with weight 1.
func (e *Engine) Recompute(ctx context.Context, q *ast.Query, tables map[string]*lake.Snapshot, at *store.Snapshot, emit func(*vector.Batch) error) error {
	s, err := e.open(ctx, q, Inputs{Tables: tables, Views: at}, recomputing)
	if err != nil {
		return err
	}
	defer s.close()
	return s.reword(s.conn.Each(ctx, s.sql, emit))
}
