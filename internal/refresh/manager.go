// Package refresh creates, changes and drops materialized views, and takes a
// refresh from its start to its commit.
//
// A refresh pins one snapshot of each table for all its views, and chooses for
// each view between doing nothing, applying the tables' changes, and starting
// afresh. Maintained views then run together, sharing their scans; the others are
// recomputed by DuckDB. One transaction commits the rows, state, positions and
// history of them all. A view that fails keeps its rows, and only its history changes.
// Published views are then written to their tables (publish.go, removal.go).
//
// With a cluster, large jobs are written out as an order (order.go) and handed to
// workers (spread.go), each of which makes the same jobs from it (worker.go).
// A note (handover.go) lets the next server finish such a statement (pickup.go).
//
// # Statements side by side
//
// Every statement works on a draft of one version of the state directory, and
// starts again if its commit conflicts. What each one rests on:
//
//   - A refresh: that nobody has written its views. Whatever takes away or renames
//     a table or view that they read writes them too. An input may have been
//     refreshed or replaced: the reader records the stamp that it read, and is stale.
//   - CREATE MATERIALIZED VIEW: that its own name, its tables and all the views
//     under it are the ones that it saw.
//   - Any other: that no schema or view has come, gone or been renamed, and that
//     nobody has written a view that it alters.
//
// A refresh also holds its views' locks, so that a second one waits for it and
// then has only the rest to do. It reads the catalogs once it has them.
package refresh

import (
	"context"
	"crypto/sha256"
	"runtime"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/publish"
	"github.com/mvd/mvd/internal/spread"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// Recomputer answers a SELECT from scratch. It reads base tables at the given
// snapshots, which are keyed by [ast.TableName.Key], and views from at.
type Recomputer interface {
	// Describe returns the columns of q, or why q is not valid.
	Describe(ctx context.Context, q *ast.Query, tables map[string]*lake.Snapshot, at *store.Snapshot) ([]vector.Field, error)
	// Reads returns the columns of each table that can affect the rows of q.
	Reads(ctx context.Context, q *ast.Query, tables map[string]*lake.Snapshot, at *store.Snapshot) (map[string][]vector.Field, error)
	// Recompute emits the rows of q, one batch at a time.
	Recompute(ctx context.Context, q *ast.Query, tables map[string]*lake.Snapshot, at *store.Snapshot, emit func(*vector.Batch) error) error
}

// Config holds what a [Manager] works with.
type Config struct {
	Store      *store.Store
	Lake       *lake.Lake
	Recomputer Recomputer
	// Workers is the number of goroutines that do the work; 0 means one per core.
	Workers int
	// Memory bounds join tables and groups; the zero value means the default limit.
	Memory memory.Shares
	// Notice, if set, is told of trouble that does not fail a statement.
	Notice func(string)
	// Cluster, if set, is offered the work that is large enough.
	Cluster spread.Cluster
}

// Progress is told of the table rows read and to be read. It may be nil.
type Progress func(done, total int64)

// Manager runs the statements that change a state directory. It is safe for
// concurrent use.
type Manager struct {
	store      *store.Store
	lake       *lake.Lake
	recomputer Recomputer
	workers    int
	notice     func(string)
	engine     *exec.Engine
	publisher  *publish.Publisher
	history    history.Cache
	cluster    spread.Cluster

	mu    sync.Mutex
	plans map[*store.Definition]*viewPlan
	// orders is what a worker has been given lately, by digest.
	orders *simplelru.LRU[[sha256.Size]byte, *readOrder]
}

// New returns a manager.
func New(c Config) *Manager {
	if c.Workers <= 0 {
		c.Workers = runtime.GOMAXPROCS(0)
	}
	if c.Notice == nil {
		c.Notice = func(string) {}
	}
	orders, _ := simplelru.NewLRU[[sha256.Size]byte, *readOrder](keptOrders, nil) // fails only for a size below 1
	return &Manager{
		cluster:    c.Cluster,
		orders:     orders,
		notice:     c.Notice,
		store:      c.Store,
		lake:       c.Lake,
		recomputer: c.Recomputer,
		workers:    c.Workers,
		engine:     exec.New(exec.Config{Store: c.Store, Workers: c.Workers, Memory: c.Memory}),
		publisher:  publish.New(c.Store, c.Lake),
		plans:      map[*store.Definition]*viewPlan{},
	}
}

// forEach takes a step for each task that has not failed, several at a time.
// A step's failure is its task's.
func (m *Manager) forEach(tasks []*task, step func(*task) error) {
	var group errgroup.Group
	group.SetLimit(m.workers)
	for _, t := range tasks {
		if t.err == nil {
			group.Go(func() error {
				defer fault.Recover(&t.err)
				t.err = step(t)
				return nil
			})
		}
	}
	_ = group.Wait() // the failures are in the tasks
}
