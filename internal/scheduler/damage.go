package scheduler

import (
	"context"
	"time"
)

// watchDamage puts on record the segments that are lost at the start, and the damage
// that any work meets later. An automatic view with such a record is due.
func (l *loop) watchDamage(ctx context.Context) {
	look, reported := l.Store.FindDamage, ""
	for beat := time.Tick(time.Second); ; look = l.Store.RecordDamage {
		err := look(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != reported {
			l.Log.Warn("cannot record damaged state", "error", err)
		}
		reported = message(err)
		select {
		case <-ctx.Done():
			return
		case <-beat:
		}
	}
}
