// Package mvd keeps SQL materialized views fresh over Apache Iceberg tables by
// reading only what changed.
//
// [Open] a state directory, attach a catalog and define views with [DB.Exec],
// bring them up to date with [DB.Refresh], and read them with [DB.Query]. The SQL
// is Amazon Redshift's; docs/ in the repository has the reference. A failure is
// an [Error], which has a SQLSTATE.
//
// What this package exports keeps working in later versions. Its structs may gain
// fields, so write their literals with field names.
//
// # From SQL to commit
//
// The packages named here are internal.
//
// Package sqlparse turns CREATE MATERIALIZED VIEW into a statement. Package
// planner binds its SELECT to the tables' field ids and decides how each operator
// is maintained. The embedded DuckDB binds the SELECT too: it defines what the
// SELECT means, and recomputes the views that the planner cannot maintain.
//
// Package refresh pins a snapshot of each table. Package delta compares it with
// the snapshot that the view records, and reads the difference as rows with a
// weight: +1 for an insert, −1 for a delete. The first refresh is the same thing
// from an empty table. The rows pass through filters and joins into the per-group
// accumulators of package aggstate, and come out as a weighted change to the view.
//
// That change, the accumulators, the new snapshot positions and the entry of
// package history are committed in one transaction. A failed refresh leaves the
// view as it was.
//
// Queries run in DuckDB, on a copy of each view that is loaded when it is first
// read and patched from the view's change log afterwards. A query sees one
// committed version of all views, and does not wait for a refresh. A query on base
// tables is answered from a view that fits it and reflects the same snapshots.
package mvd
