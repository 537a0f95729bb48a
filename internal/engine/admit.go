package engine

import (
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
)

const (
	selectTag     = "SELECT"
	createViewTag = "CREATE MATERIALIZED VIEW"
	readerHint    = "A reader may select from materialized views and system views, and from base tables where views answer the whole query. Ask an admin, or connect as one."
)

// classify returns a statement's command tag, and whether it leaves all but the
// session as it was. One that is not listed counts as a change.
func classify(statement ast.Statement) (tag string, harmless bool) {
	switch st := statement.(type) {
	case *ast.Query, *lateQuery, *ast.SetConfig, *ast.Execute:
		return selectTag, true
	case *ast.Explain:
		return "EXPLAIN", true
	case *ast.Show, *ast.ShowViews, *ast.ShowCreateView:
		return "SHOW", true
	case *ast.Set:
		return "SET", true
	case *ast.Reset:
		return "RESET", true
	case *ast.Begin:
		return either(st.Start, "START TRANSACTION", "BEGIN"), true
	case *ast.End:
		return either(st.Rollback, "ROLLBACK", "COMMIT"), true
	case *ast.Savepoint:
		return "SAVEPOINT", true
	case *ast.Release:
		return "RELEASE", true
	case *ast.RollbackTo:
		return "ROLLBACK", true
	case *ast.Discard:
		return "DISCARD " + st.What, true
	case *ast.Unlisten:
		return "UNLISTEN", true
	case *ast.Prepare:
		return "PREPARE", true
	case *ast.Deallocate:
		return either(st.Name.Name == "", "DEALLOCATE ALL", "DEALLOCATE"), true
	case *declaration:
		return "DECLARE CURSOR", true
	case *ast.Fetch:
		return either(st.Move, "MOVE", "FETCH"), true
	case *ast.Close:
		return either(st.Name.Name == "", "CLOSE CURSOR ALL", "CLOSE CURSOR"), true
	case *ast.CreateSchema:
		tag = "CREATE EXTERNAL SCHEMA"
	case *ast.CreateExternalTable:
		tag = "CREATE EXTERNAL TABLE"
	case *ast.SetDefaultRole:
		tag = "ALTER CLUSTER"
	case *ast.DropSchema:
		tag = "DROP SCHEMA"
	case *ast.DropTable:
		tag = "DROP TABLE"
	case *ast.CreateView:
		tag = createViewTag
	case *ast.AlterView:
		tag = "ALTER MATERIALIZED VIEW"
	case *ast.DropView:
		tag = "DROP MATERIALIZED VIEW"
	case *ast.Refresh:
		tag = "REFRESH MATERIALIZED VIEW"
	}
	return tag, false
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func tagOf(statement ast.Statement) string {
	tag, _ := classify(statement)
	return tag
}

// admit refuses a statement that the session's role or transaction does not allow.
// The tables of a query are checked when they are looked up.
func (s *Session) admit(statement ast.Statement) error {
	tag, harmless := classify(statement)
	switch st := statement.(type) {
	case *ast.End, *ast.RollbackTo:
		return nil
	case *ast.Explain:
		// These plans are made from base tables.
		if inner, ok := classify(st.Statement); !ok && s.cfg.Reader {
			tag, harmless = "EXPLAIN "+inner, false
		}
	}
	switch {
	case s.Status() == 'E':
		return Aborted()
	case harmless:
		return nil
	case s.cfg.Reader:
		return fault.New(fault.NotAllowed, "permission denied: user %q is a reader, and cannot run %s", s.cfg.User, tag).WithHint(readerHint)
	case s.get(ast.TransactionReadOnly) == "on":
		return fault.New(fault.ReadOnly, "cannot execute %s in a read-only transaction", tag).
			WithHint("Run it after BEGIN READ WRITE, or SET default_transaction_read_only = off.")
	}
	return nil
}
