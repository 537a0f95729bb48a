package crash

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const blockSize = 4096

func inBlocks(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

// used returns the room that the files under the root take. One that has been
// removed still counts while the child has it open or mapped.
func (in *interceptor) used() (total int64) {
	sizes := map[string]int64{}
	_ = filepath.WalkDir(in.root, func(path string, entry fs.DirEntry, err error) error { // files come and go meanwhile
		if err == nil && !entry.IsDir() {
			sizes[path] = sizeOf(path)
		}
		return nil
	})
	process := fmt.Sprint("/proc/", in.cmd.Process.Pid)
	mappings, _ := os.ReadFile(process + "/maps")
	for line := range strings.Lines(string(mappings)) {
		if _, path, ours := strings.Cut(strings.TrimSpace(line), in.root); ours && strings.HasSuffix(path, unnamed) {
			var start, end int64
			_, _ = fmt.Sscanf(line, "%x-%x", &start, &end)
			sizes[in.root+path] += end - start
		}
	}
	descriptors, _ := filepath.Glob(process + "/fd/*")
	for _, opened := range descriptors {
		if path, _ := os.Readlink(opened); strings.HasPrefix(path, in.root) && strings.HasSuffix(path, unnamed) {
			sizes[path] = sizeOf(opened)
		}
	}
	for _, size := range sizes {
		total += inBlocks(size)
	}
	return total
}

// growth returns the room that a call needs.
func (c call) growth() int64 {
	if c.op != opWrite && c.op != opAllocate {
		return 0
	}
	return max(0, inBlocks(c.offset+c.size)-inBlocks(sizeOf(c.opened)))
}

// fullDisk is a disk that fills up in the middle of a call. Only what the child frees is room after that.
type fullDisk struct {
	*interceptor
	fills    func(call) bool // is asked of the calls that need room, until it says yes
	full     bool
	capacity int64
}

func (d *fullDisk) judge(c call) verdict {
	need := c.growth()
	if need > 0 && !d.full && d.fills(c) {
		d.full, d.capacity = true, d.used()+need/2/blockSize*blockSize
	}
	if need == 0 || !d.full {
		return verdict{}
	}
	room := max(0, d.capacity-d.used())
	if need <= room {
		return verdict{}
	}
	fits := inBlocks(sizeOf(c.opened)) + room - c.offset
	if c.op != opWrite || fits <= 0 {
		return verdict{errno: unix.ENOSPC}
	}
	file, err := os.OpenFile(c.opened, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteAt(c.data()[:fits], c.offset)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		panic(err)
	}
	return verdict{skipped: true, value: fits}
}

// fill has the disk fill up at a call, counted from 0 among those that need room and that match.
func (r *rig) fill(point int, match func(call) bool) {
	r.setJudge((&fullDisk{interceptor: r.interceptor, fills: func(c call) bool {
		if match(c) {
			point--
		}
		return point < 0
	}}).judge)
}

func anyCall(call) bool { return true }

func requireNoRoom(t *testing.T, err error) {
	t.Helper()
	require.ErrorContains(t, err, "is full")
	require.ErrorContains(t, err, "Hint: Free some room")
}

func TestFullDisk(t *testing.T) {
	r := newRig(t)
	r.eachStep(t, func(t *testing.T, s step, start image, _ []call) {
		points := 0
		r.begin(t, s, start)
		r.fill(0, func(call) bool { points++; return false })
		r.must(t, s.script)
		r.setJudge(nil)
		for _, point := range sample(points, 1) {
			t.Run(fmt.Sprint(point), func(t *testing.T) { r.fillAt(t, s, start, point) })
		}
	})
}

func (r *rig) fillAt(t *testing.T, s step, start image, point int) {
	r.begin(t, s, start)
	r.fill(point, anyCall)
	_, err := r.run(s.script)
	if t.Log(err); err != nil {
		requireNoRoom(t, err)
		require.NotContains(t, []string{"open", "drop"}, s.name, "this must work on a full disk")
	}
	allowed := s.outcomes(err)
	r.requireRecoveryOf(t, readImage(t, r.root), s, allowed...) // as if the process were killed now
	r.setTable(t, s.table)

	if _, err := r.run(openOnly); err != nil && s.name == "create" { // there is no directory to query yet
		requireNoRoom(t, err)
	} else {
		found := r.requireWhole(t, r.run, allowed...)
		if point%2 == 1 && len(found) > 0 {
			r.must(t, closeDirectory)
			r.requireWhole(t, r.run, found)
		}
		if point%3 != 2 && len(found) > 0 {
			r.requireDropFreesRoom(t)
			clear(found)
		}
		allowed = []holding{found}
	}
	r.setJudge(nil)
	r.requireRecovery(t, r.run, s, allowed...)
	requireOnlyLivePacks(t, filepath.Join(r.root, stateDir))
}

func (r *rig) requireDropFreesRoom(t *testing.T) {
	t.Helper()
	r.must(t, dropBoth)
	files, err := os.ReadDir(filepath.Join(r.root, stateDir, "segments"))
	require.NoError(t, err)
	require.Empty(t, files)
	require.Eventually(t, func() bool {
		mappings, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", r.cmd.Process.Pid))
		return err == nil && !strings.Contains(string(mappings), ".seg"+unnamed)
	}, 20*time.Second, 50*time.Millisecond, "the dropped views' files are still mapped, and so keep their room")
}

func TestFullDiskWhileSpilling(t *testing.T) {
	r := newRig(t)
	s := r.steps()[0]
	r.begin(t, s, image{})
	r.must(t, s.script)
	for _, spill := range []struct{ name, script, file string }{
		{"change", "CREATE MATERIALIZED VIEW huge AS SELECT id, repeat(note, 6000) AS body FROM s.sales", unnamed},
		{"query", "SELECT max(n) FROM (SELECT row_number() OVER (ORDER BY hash(i)) AS n FROM range(5000000) r(i))", "spill-"},
	} {
		for _, point := range sample(3, 1) {
			t.Run(fmt.Sprint(spill.name, " ", point), func(t *testing.T) {
				r.fill(point, func(c call) bool { return strings.Contains(c.path, spill.file) })
				_, err := r.run(spill.script)
				requireNoRoom(t, err)
				r.requireWhole(t, r.run, s.after)
			})
		}
		r.setJudge(nil)
		if *everyPoint || spill.name == "change" {
			r.must(t, spill.script)
		}
	}
	require.Equal(t, []string{"150"}, r.must(t, "SELECT count(*) FROM huge WHERE length(body) = length('n' || id) * 72000"))
	r.requireRecovery(t, r.run, s, s.after)
	requireOnlyLivePacks(t, filepath.Join(r.root, stateDir))
	r.must(t, closeDirectory)
	left, err := filepath.Glob(filepath.Join(r.root, stateDir, "spill-*"))
	require.NoError(t, err)
	require.Empty(t, left)
}
