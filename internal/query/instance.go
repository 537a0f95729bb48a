package query

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/expr"
)

// instance is a running DuckDB. The folders that it may read are fixed when it
// is locked, so a query that needs another starts a successor, and the old one
// ends with its last session, unless it is the home of the copies of views.
type instance struct {
	db    *duck.DB
	dirs  []string // each ends in a separator
	users int      // guarded by Engine.mu; being current counts as one, and so does being home

	removeSpill func()

	// commits is held to change a copy and held together, and read-held to begin
	// a transaction, which so knows what it sees.
	commits sync.RWMutex
	// held has the version in each loaded copy, by version.id. The map is never changed.
	held atomic.Pointer[map[int64]*version]

	mu     sync.Mutex
	idle   []idleConn          // the last used is last
	fresh  time.Time           // a transaction begun before this is not worth keeping
	copies map[int64]*viewCopy // by version.id
	uses   int64               // counts the reads of copies
	swept  int64               // the store's version when copies of dropped views were last removed
}

func within(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path, dir) })
}

// lakeDir returns the folder to allow for the sake of a data file. In the usual
// layout, NAMESPACE/TABLE/data/..., it is the namespace's, so that the next
// partition or table does not cost a new instance.
func lakeDir(file string) string {
	const separator = string(filepath.Separator)
	dir := filepath.Dir(file)
	if at := strings.LastIndex(file, separator+"data"+separator); at > 0 {
		if dir = filepath.Dir(file[:at]); dir == filepath.Dir(dir) {
			dir = file[:at]
		}
	}
	return strings.TrimSuffix(dir, separator) + separator
}

// acquire returns an instance that may read the given files. For reading views
// it prefers their home.
func (e *Engine) acquire(files []string, views bool) (*instance, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if views && e.home != nil && !slices.ContainsFunc(files, func(file string) bool { return !within(e.home.dirs, file) }) {
		e.home.users++
		return e.home, nil
	}
	var dirs []string
	if e.current != nil {
		dirs = slices.Clone(e.current.dirs)
	}
	for _, file := range files {
		if !within(dirs, file) {
			dirs = append(dirs, lakeDir(file))
		}
	}
	if e.current == nil || len(dirs) > len(e.current.dirs) {
		next, err := e.start(dirs)
		if err != nil {
			return nil, err
		}
		e.current.leave()
		e.current = next
	}
	if views && e.home == nil {
		e.home = e.current
		e.home.users++
	}
	e.current.users++
	return e.current, nil
}

// start starts a DuckDB that may read dirs. The caller holds e.mu.
func (e *Engine) start(dirs []string) (_ *instance, err error) {
	in := &instance{dirs: dirs, users: 1, copies: map[int64]*viewCopy{}, removeSpill: func() {}}
	in.held.Store(&map[int64]*version{})
	cfg := duck.Config{Threads: e.cfg.Threads, Memory: e.cfg.Memory - e.home.copied(e.cfg.Memory/2), Macros: expr.Macros(), Locked: true, ReadDirs: dirs}
	if e.cfg.Store != nil {
		if cfg.TempDir, in.removeSpill, err = e.cfg.Store.SpillFolder(); err != nil {
			return nil, err
		}
	}
	if in.db, err = duck.Open(cfg); err != nil {
		in.removeSpill()
		return nil, err
	}
	return in, nil
}

// copied returns the bytes of the copies in an instance, which may be nil, but at most limit.
func (in *instance) copied(limit int64) (bytes int64) {
	if in == nil {
		return 0
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, c := range in.copies {
		bytes += c.size
	}
	return min(bytes, limit)
}

func (e *Engine) isHome(in *instance) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.home == in
}

func (e *Engine) release(in *instance) {
	e.mu.Lock()
	defer e.mu.Unlock()
	in.leave()
}

func (in *instance) leave() {
	if in == nil {
		return
	}
	if in.users--; in.users == 0 {
		in.closeIdle(time.Now())
		in.db.Close()
		in.removeSpill()
	}
}

// retire has the next statement start a new DuckDB, if it would have used in.
func (e *Engine) retire(in *instance) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current == in {
		in.leave()
		e.current = nil
	}
	if e.home == in {
		in.leave()
		e.home = nil
	}
}

// Close stops DuckDB as soon as the statements in progress have ended.
func (e *Engine) Close() {
	e.calculator.Close()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.current.leave()
	e.home.leave()
	e.current, e.home = nil, nil
}
