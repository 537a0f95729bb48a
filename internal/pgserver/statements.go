package pgserver

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/pgtypes"
	"github.com/mvd/mvd/internal/vector"
)

// Limits on a connection's named statements. Drivers cache a few hundred.
const (
	maxStatements     = 4096
	maxStatementBytes = 64 << 20
)

// statement is what Parse makes.
type statement struct {
	*engine.Prepared
	sql string
	// oids has the type of each parameter: as declared, or else as inferred.
	oids []uint32
}

// size returns about how many bytes it takes to keep st under a name.
func (st *statement) size(name string) int {
	return len(name) + len(st.sql) + len(st.oids)*engine.ParamBytes
}

func (c *conn) parse(m *pgproto3.Parse) error {
	switch {
	case m.Name == "":
		c.dropStatement("")
	case c.statements[m.Name] != nil:
		return fault.New(fault.DuplicatePrepared, "prepared statement %q already exists", m.Name)
	case len(c.statements) >= maxStatements || c.statementBytes+len(m.Name)+len(m.Query) > maxStatementBytes:
		return fault.New(fault.LimitExceeded, "a connection may keep %d prepared statements, of %d MiB in all", maxStatements, maxStatementBytes>>20).
			WithHint("Close those that are no longer needed, or run DEALLOCATE ALL.")
	}
	if err := pgtypes.CheckText([]byte(m.Query)); err != nil {
		return err
	}
	c.sql = m.Query
	declared := make([]vector.Type, len(m.ParameterOIDs))
	for i, oid := range m.ParameterOIDs {
		declared[i] = pgtypes.Declared(oid)
	}
	st := &statement{sql: m.Query}
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	err := c.interruptibly(cancel, func() (err error) {
		st.Prepared, err = c.session.Prepare(ctx, m.Query, declared)
		return err
	})
	if err != nil {
		return engine.WithCause(ctx, err)
	}
	st.oids = make([]uint32, max(len(st.Params), len(m.ParameterOIDs)))
	copy(st.oids, m.ParameterOIDs)
	for i, t := range st.Params {
		if st.oids[i] == 0 || st.oids[i] == pgtype.UnknownOID {
			st.oids[i] = pgtypes.Of(t).OID
		}
	}
	c.statements[m.Name] = st
	c.statementBytes += st.size(m.Name)
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *conn) findStatement(name string) (*statement, error) {
	if st := c.statements[name]; st != nil {
		return st, nil
	}
	return nil, fault.New(fault.UndefinedPrepared, "prepared statement %q does not exist", name)
}

func (c *conn) dropStatement(name string) {
	if st := c.statements[name]; st != nil {
		c.statementBytes -= st.size(name)
		delete(c.statements, name)
	}
}

// deallocate drops a named statement, or all of them if name is empty.
func (c *conn) deallocate(name string) error {
	if name != "" {
		_, err := c.findStatement(name)
		c.dropStatement(name)
		return err
	}
	for name := range c.statements {
		if name != "" {
			c.dropStatement(name)
		}
	}
	return nil
}

func (c *conn) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'S':
		st, err := c.findStatement(m.Name)
		if err != nil {
			return err
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: st.oids})
		c.send(rowDescription(st.Fields, nil))
	case 'P':
		if p, err := c.findPortal(m.Name); err == nil {
			c.send(rowDescription(p.statement.Fields, p.formats))
		} else if fields, declared := c.session.Cursor(m.Name); declared { // in PostgreSQL a cursor is a portal
			c.send(rowDescription(fields, nil))
		} else {
			return err
		}
	default:
		return violation("invalid Describe message subtype %d", m.ObjectType)
	}
	return nil
}

// close takes a name that does not exist, as the protocol says.
func (c *conn) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		c.dropStatement(m.Name)
	case 'P':
		c.closePortal(m.Name)
	default:
		return violation("invalid Close message subtype %d", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}
