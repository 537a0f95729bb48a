package engine

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/result"
)

const maxSavepoints = 10_000

// transaction groups a session's settings, cursors and reads. It holds no lock and
// no changes: statements that change something commit by themselves.
type transaction struct {
	// marks holds the start of the transaction, and then its savepoints.
	marks           []mark
	failed, queried bool
	// pinned is what a repeatable transaction reads, from its first query on.
	pinned *version
}

// mark is what a session can be rolled back to.
type mark struct {
	name   string
	values values
	// changes and declared are the session's counts at the time.
	changes, declared int
}

func (s *Session) mark(name string) mark { return mark{name, s.values, s.changes, s.declared} }

// Status returns 'I' outside a transaction, 'T' in one, and 'E' in one that has failed.
func (s *Session) Status() byte {
	switch {
	case s.tx == nil:
		return 'I'
	case s.tx.failed:
		return 'E'
	}
	return 'T'
}

// Abort fails the open transaction, if there is one.
func (s *Session) Abort() {
	if s.tx != nil {
		s.tx.failed = true
	}
}

// Aborted returns the error of a statement in a transaction that has failed.
func Aborted() error {
	return fault.New(fault.FailedTransaction, "current transaction is aborted, commands ignored until end of transaction block").WithHint("Run ROLLBACK.")
}

// repeatable reports whether all the session's queries are to see one version.
func (s *Session) repeatable() bool {
	level := s.get(ast.TransactionIsolation)
	return s.tx != nil && (level == "repeatable read" || level == "serializable")
}

func (s *Session) begin(st *ast.Begin) error {
	if s.tx == nil {
		s.open(s.modes())
	} else {
		s.warn("there is already a transaction in progress")
	}
	return s.set(st.Span, st.Modes, true)
}

func (s *Session) modes() map[string]string {
	modes := map[string]string{}
	for _, key := range transactionModes {
		modes[key] = s.get(key)
	}
	return modes
}

func (s *Session) open(modes map[string]string) {
	s.tx = &transaction{marks: []mark{s.mark("")}}
	s.values.local = modes
}

func (s *Session) end(st *ast.End) (*result.Rows, error) {
	tag := "COMMIT"
	if st.Rollback || s.Status() == 'E' {
		tag = "ROLLBACK"
	}
	if s.tx == nil && st.Chain {
		return nil, needsTransaction(tag + " AND CHAIN")
	} else if s.tx == nil {
		s.warn("there is no transaction in progress")
		return result.Done(tag), nil
	}
	modes := s.modes()
	if tag == "ROLLBACK" {
		s.rollBack(s.tx.marks[0])
	}
	s.closeCursors(func(c *cursor) bool { return !c.hold })
	if s.tx, s.values.local = nil, nil; st.Chain {
		s.open(modes)
	}
	return result.Done(tag), nil
}

func (s *Session) rollBack(to mark) {
	if s.changes > to.changes {
		s.warn("ROLLBACK does not undo CREATE, ALTER, DROP or REFRESH: each took effect when it ran")
	}
	s.closeCursors(func(c *cursor) bool { return c.number > to.declared })
	s.values, s.tx.failed = to.values, false
}

func needsTransaction(what string) error {
	return fault.New(fault.NoTransaction, "%s can only be used in a transaction", what).WithHint("Run BEGIN first.")
}

func (s *Session) savepoint(st *ast.Savepoint) error {
	if s.tx == nil {
		return needsTransaction("SAVEPOINT")
	}
	if len(s.tx.marks) > maxSavepoints {
		return fault.New(fault.LimitExceeded, "a transaction can have %d savepoints", maxSavepoints).WithHint("RELEASE those that are done with.")
	}
	s.tx.marks = append(s.tx.marks, s.mark(st.Name.Name))
	return nil
}

// unwind forgets the savepoints after the latest of that name, and then releases
// that one or rolls back to it.
func (s *Session) unwind(at ast.Span, name ast.Ident, release bool) error {
	if s.tx == nil {
		return needsTransaction("a savepoint")
	}
	for i, m := range slices.Backward(s.tx.marks) {
		switch {
		case m.name != name.Name:
			continue
		case release:
			s.tx.marks = s.tx.marks[:i]
		default:
			s.tx.marks = s.tx.marks[:i+1]
			s.rollBack(m)
		}
		return nil
	}
	return fault.New(fault.UndefinedSavepoint, "savepoint %q does not exist", name.Name).At(at.Source, name.Pos)
}

func (s *Session) discard(st *ast.Discard) error {
	if st.What != "ALL" {
		return nil // a session has no sequences or temporary tables, and its plans never go stale
	}
	if s.tx != nil {
		return fault.New(fault.InTransaction, "DISCARD ALL cannot run inside a transaction").WithHint("Run COMMIT or ROLLBACK first.")
	}
	s.Close()
	s.values = values{}
	return s.deallocate("")
}
