package result

// Handle hides rows in the public type that embeds it. Its one method is
// unexported, so nothing of this package becomes part of the Go API.
type Handle struct{ rows *Rows }

// Hide returns a handle on rows.
func Hide(rows *Rows) Handle { return Handle{rows} }

func (h Handle) hidden() *Rows { return h.rows }

// Behind returns the rows that a public value hides, for mvd's own commands to read in batches.
func Behind(public interface{ hidden() *Rows }) *Rows { return public.hidden() }
