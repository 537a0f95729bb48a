// Package ast holds the statements that mvd understands, the tree of a SELECT,
// and the way from both to DuckDB's SQL.
//
// Names keep the case they were written in and compare without regard to it,
// quoted or not. Every Pos is a byte offset into the script that was parsed.
package ast

// Statement is a pointer to one of the statement types of this package.
type Statement interface {
	// Where returns the statement's place in its script.
	Where() *Span
}

// Span places a statement in its script.
type Span struct {
	// Source is the whole script.
	Source string
	// Text is the statement as written, without its semicolon. It starts at Pos.
	Text string
	Pos  int
}

// Where implements [Statement].
func (s *Span) Where() *Span { return s }

// Query is a SELECT, as a statement or inside one.
type Query struct {
	Span
	// Terms is the query with Redshift's spellings lowered and its columns named.
	Terms []Term
	// Tree is nil if the query uses something that the tree cannot express, or
	// is malformed. DuckDB is the judge of which.
	Tree *Select
	// Why names the construct that left Tree nil.
	Why string
	// Tables lists each table or view that the query reads, once, CTEs apart.
	Tables []TableName
	// Functions lists, once each and in lower case, the functions it calls,
	// current_date and its kind included. Like Tables, it is set without a Tree too.
	Functions []string
}

// CreateSchema is CREATE EXTERNAL SCHEMA.
type CreateSchema struct {
	Span
	Name        Ident
	IfNotExists bool
	// Glue is set by FROM DATA CATALOG, which has no Catalog or Properties.
	Glue       bool
	Catalog    string
	Database   string
	Properties map[string]string
	// Region, IAMRole and CatalogID are Glue's. IAMRole is empty for DEFAULT.
	Region, IAMRole, CatalogID string
}

// CreateExternalTable is CREATE EXTERNAL TABLE. Name always has a schema.
type CreateExternalTable struct {
	Span
	Name        TableName
	IfNotExists bool
	Location    string
}

// DropSchema is DROP SCHEMA.
type DropSchema struct {
	Span
	Name              Ident
	IfExists, Cascade bool
}

// DropTable is DROP TABLE.
type DropTable struct {
	Span
	Name              TableName
	IfExists, Cascade bool
}

// ViewName is [schema.]name. Its Pos is that of the schema, if there is one.
type ViewName struct {
	Ident
	// Schema is the external schema in which the view is published, or empty:
	// "public." is accepted and dropped.
	Schema string
}

// Iceberg is USING ICEBERG with the clauses that go with it.
type Iceberg struct {
	Location     string
	Partitioning []Partition
	Properties   map[string]string
}

// Partition is an item of PARTITIONED BY.
type Partition struct {
	Column Ident
	// Transform is in the Iceberg specification's spelling: "identity", "day", "bucket[16]".
	Transform string
}

// CreateView is CREATE MATERIALIZED VIEW.
type CreateView struct {
	Span
	Name                   ViewName
	OrReplace, IfNotExists bool
	// Iceberg is set if, and only if, Name has a schema.
	Iceberg *Iceberg
	// Backup is true unless BACKUP NO was given.
	Backup bool
	// DistStyle is "", "AUTO", "EVEN", "ALL" or "KEY".
	DistStyle   string
	DistKey     Ident
	SortKey     []Ident
	AutoRefresh AutoRefresh
	// Manual is set if AUTO REFRESH NO was written.
	Manual  bool
	Options Options
	Query   *Query
}

// AutoRefresh is the AUTO REFRESH clause.
type AutoRefresh struct {
	Enabled bool
	// Seconds is the INTERVAL, or 0 if none was given.
	Seconds int64
}

// Options maps the Option names that were given to their checked values:
// keywords in lower case, booleans as "true" or "false", numbers in decimal,
// and durations as [time.ParseDuration] reads them. An empty schedule or
// target_lag means none.
type Options map[string]string

// The options of a view.
const (
	OptionRefreshMode         = "refresh_mode"
	OptionMaxDeletedPositions = "max_deleted_positions"
	OptionTrustCompaction     = "trust_compaction"
	OptionOnSnapshotExpiry    = "on_snapshot_expiry"
	OptionPinSnapshots        = "pin_snapshots"
	OptionTargetLag           = "target_lag"
	OptionSchedule            = "schedule"
	OptionAutoRewrite         = "autorewrite"
)

// AlterView is ALTER MATERIALIZED VIEW. Exactly one of its changes is set.
type AlterView struct {
	Span
	Name        ViewName
	AutoRefresh *AutoRefresh
	Options     Options
	RenameTo    Ident
}

// Refresh is REFRESH MATERIALIZED VIEW.
type Refresh struct {
	Span
	Names         []ViewName
	Full, Cascade bool
}

// DropView is DROP MATERIALIZED VIEW.
type DropView struct {
	Span
	Names             []ViewName
	IfExists, Cascade bool
	// Purge asks that the files of published tables be deleted too.
	Purge bool
}

// SetDefaultRole is ALTER CLUSTER SET DEFAULT IAM_ROLE.
type SetDefaultRole struct {
	Span
	// Role is an ARN, or empty for NONE.
	Role string
}

// ShowViews is SHOW MATERIALIZED VIEWS.
type ShowViews struct{ Span }

// ShowCreateView is SHOW CREATE MATERIALIZED VIEW.
type ShowCreateView struct {
	Span
	Name ViewName
}

// Explain is EXPLAIN of a *Query, a *CreateView or a *Refresh.
type Explain struct {
	Span
	Statement Statement
}
