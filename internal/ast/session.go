package ast

import "github.com/mvd/mvd/internal/token"

// The statements here concern only the session that runs them. The names of
// cursors, savepoints and prepared statements are in lower case unless quoted.

// Assignment gives a value to a setting.
type Assignment struct {
	Name Ident
	// Values holds the items of a list, or one value. It is nil for DEFAULT.
	Values []string
}

// Set is SET in all its forms.
type Set struct {
	Span
	// Local is set if the values last until the end of the transaction.
	Local       bool
	Assignments []Assignment
}

// Reset is RESET. Its Name is empty for ALL.
type Reset struct {
	Span
	Name Ident
}

// Show is SHOW of a setting. Its Name is empty for ALL.
type Show struct {
	Span
	Name Ident
}

// SetConfig is a SELECT of nothing but calls of set_config.
type SetConfig struct {
	Span
	Calls []ConfigCall
}

// ConfigCall is set_config(Name, Value, Local) AS Column. Each argument is a constant or a parameter.
type ConfigCall struct {
	Name, Value, Local token.Token
	Column             string
}

// The settings that the modes of a transaction stand for. With "default_" before
// them, they are the modes of the transactions to come.
const (
	TransactionIsolation  = "transaction_isolation"
	TransactionReadOnly   = "transaction_read_only"
	TransactionDeferrable = "transaction_deferrable"
)

// Begin is BEGIN, or START TRANSACTION if Start is set.
type Begin struct {
	Span
	Start bool
	Modes []Assignment
}

// End is COMMIT or ROLLBACK, under any of their names.
type End struct {
	Span
	Rollback, Chain bool
}

// Savepoint is SAVEPOINT.
type Savepoint struct {
	Span
	Name Ident
}

// Release is RELEASE SAVEPOINT.
type Release struct {
	Span
	Name Ident
}

// RollbackTo is ROLLBACK TO SAVEPOINT.
type RollbackTo struct {
	Span
	Name Ident
}

// Discard is DISCARD.
type Discard struct {
	Span
	// What is ALL, PLANS, SEQUENCES or TEMP.
	What string
}

// Unlisten is UNLISTEN, with which pools clean a connection.
type Unlisten struct{ Span }

// Prepare is PREPARE. Its Types and its Query are as they were written.
type Prepare struct {
	Span
	Name  Ident
	Types []string
	Query string
}

// Execute is EXECUTE. Its Args are expressions, as they were written.
type Execute struct {
	Span
	Name Ident
	Args []string
}

// Deallocate is DEALLOCATE. Its Name is empty for ALL.
type Deallocate struct {
	Span
	Name Ident
}

// Declare is DECLARE CURSOR.
type Declare struct {
	Span
	Name Ident
	Hold bool
	// Query is not parsed yet, because it may be one for the catalog.
	Query []token.Token
}

// Direction says how a [Fetch] counts.
type Direction uint8

// The directions. Only Forward returns more than one row.
const (
	Forward Direction = iota
	Relative
	Absolute
)

// Fetch is FETCH, or MOVE if Move is set.
type Fetch struct {
	Span
	Name      Ident
	Move      bool
	Direction Direction
	// Count is negative for backwards, and the greatest int64 for ALL.
	Count int64
}

// Close is CLOSE. Its Name is empty for ALL.
type Close struct {
	Span
	Name Ident
}
