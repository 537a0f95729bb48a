package crash

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// failure says which calls fail after the first.
type failure struct {
	name  string
	later func(call) bool
}

var (
	justOnce   = failure{"once", func(call) bool { return false }}
	fromThenOn = failure{"from then on", func(call) bool { return true }}
	// A commit whose sync fails is in SQLite's log all the same, and with no more writes it stays there.
	writesToo = failure{"and all writes after", func(c call) bool { return c.op == opWrite || c.op == opSync }}
)

func TestEachFileCallFails(t *testing.T) {
	r := newRig(t)
	r.eachStep(t, func(t *testing.T, s step, start image, calls []call) {
		try := func(point int, f failure) {
			t.Run(fmt.Sprint(point, " ", calls[point].op, " ", f.name), func(t *testing.T) { r.failAt(t, s, start, calls[:point+1], f) })
		}
		for _, i := range sample(2*len(calls), 1) {
			try(i/2, []failure{justOnce, fromThenOn}[i%2])
		}
		last := 0
		for point, c := range calls {
			if c.op == opSync && *everyPoint {
				try(point, writesToo)
			} else if c.op == opSync {
				last = point
			}
		}
		if last > 0 && s.name == "merge" {
			try(last, writesToo)
		}
	})
}

// failAt fails the last of calls. Threads may take turns differently, so it counts those of that kind and file.
func (r *rig) failAt(t *testing.T, s step, start image, calls []call, f failure) {
	kind := func(c call) string { return packFile.ReplaceAllString(c.String(), "PACK") }
	target := kind(calls[len(calls)-1])
	left := len(slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return kind(c) != target }))
	r.begin(t, s, start)
	r.setJudge(func(c call) verdict {
		if left == 0 && f.later(c) {
			return verdict{errno: unix.EIO}
		}
		if left > 0 && kind(c) == target {
			if left--; left == 0 {
				return verdict{errno: unix.EIO}
			}
		}
		return verdict{}
	})
	_, err := r.run(s.script)
	r.setJudge(nil)
	t.Logf("%s: %v", target, err)
	if err != nil {
		require.ErrorContains(t, err, "state directory")
		require.ErrorContains(t, err, r.root)
		require.ErrorContains(t, err, "Hint: ")
	}
	if calls[len(calls)-1].op == opSync { // as if the process were killed now
		r.requireRecoveryOf(t, readImage(t, r.root), s, s.outcomes(err)...)
		r.setTable(t, s.table)
	}
	r.requireRecovery(t, r.run, s, s.outcomes(err)...)
	requireOnlyLivePacks(t, filepath.Join(r.root, stateDir))
	if left > 0 {
		t.Skip("the call was not made this time")
	}
}
