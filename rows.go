package mvd

import "github.com/mvd/mvd/internal/result"

// Rows is the result of a statement, computed as it is read. It is closed by
// [Rows.Close], by reading to the end, or when the statement's context ends.
type Rows struct {
	handle
	sql string // that errors point into
}

type handle = result.Handle

// publicRows returns the outcome of sql as callers are to see it.
func publicRows(rows *result.Rows, err error, sql string) (*Rows, error) {
	if err != nil {
		return nil, public(err, sql)
	}
	return &Rows{result.Hide(rows), sql}, nil
}

// Column describes a column of a result.
type Column struct {
	Name string
	// Type is the SQL type, such as "BIGINT" or "DECIMAL(12,2)".
	Type string
}

func (r *Rows) inner() *result.Rows { return result.Behind(r) }

// Tag names the kind of statement, such as "SELECT" or "CREATE MATERIALIZED VIEW".
func (r *Rows) Tag() string { return r.inner().Tag() }

// Columns returns the columns. A statement that returns no rows has none.
func (r *Rows) Columns() []Column {
	var columns []Column
	for _, f := range r.inner().Fields() {
		columns = append(columns, Column{Name: f.Name, Type: f.Type.String()})
	}
	return columns
}

// Next moves to the next row and reports whether there is one. When there is
// not, [Rows.Err] says whether that is for a failure.
func (r *Rows) Next() bool { return r.inner().Next() }

// Scan copies the row into dest, converting as [database/sql.Rows.Scan] does. A
// destination is a [database/sql.Scanner] or a pointer to a string, []byte, bool,
// int, int32, int64, float64, [time.Time] or any. Only a Scanner, []byte and any
// take NULL.
//
// Every value can be scanned into a string. Decimals, times of day, intervals,
// UUIDs and nested values are strings to begin with, and so lose nothing. Dates
// and timestamps are in UTC.
func (r *Rows) Scan(dest ...any) error { return public(r.inner().Scan(dest...), r.sql) }

// Err returns the error that ended the rows early, if any.
func (r *Rows) Err() error { return public(r.inner().Err(), r.sql) }

// Close abandons the remaining rows, and returns [Rows.Err]. It may be called
// more than once.
func (r *Rows) Close() error {
	r.inner().Close()
	return r.Err()
}
