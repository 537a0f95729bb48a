package lake

import (
	"context"

	"github.com/mvd/mvd/internal/fault"
)

// Pin names one version of a table's metadata. It holds no credentials.
type Pin struct {
	UUID     string `json:"uuid"`
	Metadata string `json:"metadata"`
}

// Pin returns what [Lake.LoadPinned] needs to find t again.
func (t *Table) Pin() Pin { return Pin{UUID: t.UUID, Metadata: t.MetadataLocation} }

// LoadPinned is [Lake.Load] for an earlier version. The catalog is still asked, for
// the right to read the table's files. It fails if that version's file has been
// removed, or the name is now another table's.
func (l *Lake) LoadPinned(ctx context.Context, loc Location, table string, pin Pin) (_ *Table, err error) {
	defer fault.Recover(&err)
	c, err := l.catalog(loc)
	if err != nil {
		return nil, err
	}
	at, err := c.locate(ctx, loc.Namespace, table)
	if err != nil {
		return nil, err
	}
	t, err := at.load(ctx)
	if err == nil && t.UUID == pin.UUID && at.location != pin.Metadata {
		at.location, at.text = pin.Metadata, nil
		t, err = at.load(ctx)
	}
	if err == nil && t.UUID != pin.UUID {
		return nil, fault.New(fault.WrongState, "table %q has been replaced", table)
	}
	return t, err
}
