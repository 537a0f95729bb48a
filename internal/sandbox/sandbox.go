// Package sandbox changes a local practice lake with SQL, as Athena changes a
// real one. DuckDB evaluates the expressions and package write makes the commits.
// The only catalog that it opens is its own.
package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/token"
)

// Lake is an open practice lake. It is safe for concurrent use, and other
// processes may change the same lake.
type Lake struct {
	dir   string
	local *write.Local

	mu     sync.Mutex
	db     *duck.DB // started by the first statement that needs it
	tables map[string]*write.Table
}

// Open opens the lake in dir, creating it if need be.
func Open(dir string) (*Lake, error) {
	local, err := write.OpenLocal(dir)
	if err != nil {
		return nil, err
	}
	return &Lake{dir: dir, local: local, tables: map[string]*write.Table{}}, nil
}

// Close releases the lake.
func (l *Lake) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.db != nil {
		l.db.Close()
		l.db = nil
	}
	return l.local.Close()
}

// statement is a parsed statement. Running it makes at most one snapshot, and
// returns a line that says what it did.
type statement interface {
	run(ctx context.Context, s *session) (string, error)
}

// Exec runs a script and returns a line for each statement that succeeded. It
// stops at the first failure, and runs nothing if the script does not parse.
func (l *Lake) Exec(ctx context.Context, script string) (lines []string, err error) {
	defer fault.Recover(&err)
	script = strings.TrimPrefix(script, "\ufeff")
	statements, err := parse(script)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, st := range statements {
		line, err := l.run(ctx, script, st)
		for retries := 0; fault.CodeOf(err) == fault.Busy && retries < maxRetries; retries++ {
			line, err = l.run(ctx, script, st)
		}
		if err != nil {
			return lines, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// maxRetries bounds how often a statement is run again because another writer
// changed the rows that it had read.
const maxRetries = 20

func (l *Lake) run(ctx context.Context, script string, st statement) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	s := &session{lake: l, script: script, loaded: map[string]*write.Table{}}
	defer s.close()
	return st.run(ctx, s)
}

// session is one run of one statement.
type session struct {
	lake   *Lake
	script string
	conn   *duck.Conn
	// loaded holds each table at the one snapshot that the statement sees.
	loaded map[string]*write.Table
	scans  int
}

// connect returns the statement's DuckDB connection. Its transaction is never
// committed, so the views and tables made for the statement go with it.
func (s *session) connect(ctx context.Context) (_ *duck.Conn, err error) {
	if s.conn != nil {
		return s.conn, nil
	}
	if s.lake.db == nil {
		// DuckDB gives its temporary files fixed names, so processes must not share a folder.
		spill := filepath.Join(s.lake.dir, "spill-"+rand.Text())
		if s.lake.db, err = duck.Open(duck.Config{Macros: expr.Macros(), TempDir: spill}); err != nil {
			return nil, err
		}
	}
	if s.conn, err = s.lake.db.Connect(); err != nil {
		return nil, err
	}
	return s.conn, s.conn.Exec(ctx, "BEGIN")
}

func (s *session) close() {
	if s.conn != nil {
		s.conn.Close()
	}
}

// tableName is a table's name, in lower case as Athena keeps it.
type tableName struct {
	database, table string
	pos             int
	branch          string // empty for the main one
}

func (n tableName) String() string { return n.database + "." + n.inDatabase() }

func (n tableName) inDatabase() string {
	if n.branch == "" {
		return n.table
	}
	return n.table + "." + branchPrefix + n.branch
}

// branchPrefix is how Spark marks a branch after a table's name.
const branchPrefix = "branch_"

// branchOf returns the branch that the third part of a name means, if any.
func branchOf(t token.Token) string {
	if !t.IsName() || !strings.HasPrefix(t.Lower(), branchPrefix) {
		return ""
	}
	return t.Value[len(branchPrefix):]
}

func nameOf(database, table token.Token) tableName {
	return tableName{database: database.Lower(), table: table.Lower(), pos: database.Pos}
}

// load returns a table. Tables outlive statements for the manifests that they have read.
func (s *session) load(ctx context.Context, name tableName) (t *write.Table, err error) {
	if name.branch != "" {
		if t, err = s.load(ctx, tableName{database: name.database, table: name.table, pos: name.pos}); err != nil {
			return nil, err
		}
		t, err = t.Branch(name.branch)
		return t, s.at(name.pos, err)
	}
	key := duck.Ident(name.database, name.table)
	if t := s.loaded[key]; t != nil {
		return t, nil
	}
	if t = s.lake.tables[key]; t != nil {
		err = t.Refresh(ctx)
	} else {
		t, err = s.lake.local.Load(ctx, name.database, name.table)
	}
	if err != nil {
		delete(s.lake.tables, key)
		return nil, s.explainMissing(ctx, name, err)
	}
	s.loaded[key], s.lake.tables[key] = t, t
	return t, nil
}

func missing(err error) bool {
	return fault.CodeOf(err) == fault.UndefinedTable || fault.CodeOf(err) == fault.UndefinedSchema
}

// explainMissing places an error about a table, and suggests a near name if it does not exist.
func (s *session) explainMissing(ctx context.Context, name tableName, err error) error {
	if f, ok := err.(*fault.Error); ok && missing(err) {
		others, _ := s.lake.local.Tables(ctx, name.database) // without them there is just no suggestion
		if hint := fault.Suggest(name.table, others); hint != "" {
			f.Hint = hint
		}
	}
	return s.at(name.pos, err)
}

// at places err in the script, unless it has a place.
func (s *session) at(pos int, err error) error {
	if f, ok := err.(*fault.Error); ok && f.Source == "" {
		return f.At(s.script, pos)
	}
	return err
}

// counted spells "1 row" or "2 rows".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
