package pgserver

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/pgtypes"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/vector"
)

// query runs a script of the simple protocol.
func (c *conn) query(sql string) error {
	c.dropStatement("")
	c.closePortal("")
	if err := pgtypes.CheckText([]byte(sql)); err != nil {
		return err
	}
	c.sql = sql
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	return engine.WithCause(ctx, c.interruptibly(cancel, func() error {
		empty, status := true, c.session.Status()
		for rows, err := range c.session.Script(ctx, sql) {
			if err != nil {
				return err
			}
			empty = false
			if c.sendNotices(); len(rows.Fields()) > 0 {
				c.send(rowDescription(rows.Fields(), nil))
			}
			if err := c.sendRows(ctx, newCursor(rows, nil), 0); err != nil {
				return err
			}
			status = c.afterStatement(status)
		}
		if empty {
			c.send(&pgproto3.EmptyQueryResponse{})
		}
		return nil
	}))
}

// afterStatement closes the portals if the transaction has just ended, and returns its status.
func (c *conn) afterStatement(before byte) byte {
	status := c.session.Status()
	if status == 'I' && before != 'I' {
		c.closePortals()
	}
	return status
}

// rowDescription takes a format for each field, or none if all are text.
func rowDescription(fields []vector.Field, formats []int16) pgproto3.BackendMessage {
	if len(fields) == 0 {
		return &pgproto3.NoData{}
	}
	described := make([]pgproto3.FieldDescription, len(fields))
	for i, f := range fields {
		t := pgtypes.Of(f.Type)
		described[i] = pgproto3.FieldDescription{
			Name: pgtypes.AppendClean(nil, []byte(f.Name)), DataTypeOID: t.OID, DataTypeSize: t.Size, TypeModifier: t.Modifier,
		}
		if formats != nil {
			described[i].Format = formats[i]
		}
	}
	return &pgproto3.RowDescription{Fields: described}
}

// cursor is a place in a result that is being sent.
type cursor struct {
	rows    *result.Rows
	encoder *pgtypes.Encoder
	batch   *vector.Batch
	next    int // the row of batch
}

func newCursor(rows *result.Rows, formats []int16) *cursor {
	return &cursor{rows: rows, encoder: pgtypes.NewEncoder(rows.Fields(), formats)}
}

// sendRows sends up to limit rows, or all if it is 0, and then says whether that was the end.
func (c *conn) sendRows(ctx context.Context, from *cursor, limit int) (err error) {
	for sent := 0; limit == 0 || sent < limit; {
		if from.batch == nil || from.next == from.batch.Len {
			from.next = 0
			if from.batch, err = from.rows.NextBatch(); err != nil {
				return err
			}
			if from.batch == nil {
				c.complete(from.rows.Tag(), sent)
				return nil
			}
			continue
		}
		if c.out, err = from.encoder.AppendRow(c.out, from.batch.Cols, from.next); err != nil {
			return from.rows.Fail(err)
		}
		from.next++
		sent++
		if len(c.out) >= piece {
			if c.flush(); ctx.Err() != nil {
				return from.rows.Fail(context.Cause(ctx))
			}
		}
	}
	c.send(&pgproto3.PortalSuspended{})
	return nil
}

func (c *conn) complete(tag string, rows int) {
	if tag == "SELECT" || tag == "FETCH" {
		tag += " " + strconv.Itoa(rows)
	}
	c.sendNotices()
	c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
}
