package crash

import (
	"crypto/md5"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// node is a file or a folder, under whatever name.
type node struct{ folder bool }

// effect is a change to a node, or its sync. A sync makes the earlier changes
// to that node durable, and no others: a file's name is a change to its folder.
type effect struct {
	op     op
	node   *node
	names  map[string]*node // that a folder gains, or with nil loses
	offset int64            // of a write, or the size after a truncation
	data   []byte
}

// recording is all that has been done to a disk that began empty.
type recording struct {
	root    *node
	paths   map[string]*node
	effects []effect
}

func newRecording() *recording {
	root := &node{folder: true}
	return &recording{root: root, paths: map[string]*node{".": root}}
}

func (r *recording) judge(c call) verdict {
	n := r.paths[c.path]
	name := func(path string, n *node) {
		if folder := r.paths[filepath.Dir(path)]; folder != nil {
			r.paths[path] = n
			r.effects = append(r.effects, effect{op: c.op, node: folder, names: map[string]*node{filepath.Base(path): n}})
		}
	}
	switch {
	case n == nil && (c.op == opMkdir || c.op == opOpen && c.flags&unix.O_CREAT != 0):
		name(c.path, &node{folder: c.op == opMkdir})
	case n == nil:
	case c.op == opUnlink:
		name(c.path, nil)
	case c.op == opRename:
		name(c.to, n)
		name(c.path, nil)
	case c.op == opWrite:
		r.effects = append(r.effects, effect{op: opWrite, node: n, offset: c.offset, data: c.data()})
	case c.op == opTruncate, c.op == opAllocate, c.op == opOpen && c.flags&unix.O_TRUNC != 0:
		r.effects = append(r.effects, effect{op: opTruncate, node: n, offset: c.offset + c.size})
	case c.op == opSync:
		r.effects = append(r.effects, effect{op: opSync, node: n})
	}
	return verdict{}
}

// afterLoss returns the disk if the power fails after some effects. survives is
// asked about each name, truncation and block of a write that was not synced.
func (r *recording) afterLoss(done int, survives func() bool) image {
	synced := map[*node]int{}
	for i, e := range r.effects[:done] {
		if e.op == opSync {
			synced[e.node] = i
		}
	}
	folders, files := map[*node]map[string]*node{}, map[*node][]byte{}
	grow := func(n *node, size int64) {
		files[n] = append(files[n], make([]byte, max(0, int(size)-len(files[n])))...)
	}
	for i, e := range r.effects[:done] {
		kept := func() bool { return i < synced[e.node] || survives() }
		switch {
		case e.op == opWrite:
			for at, rest := e.offset, e.data; len(rest) > 0; {
				size := min(int64(len(rest)), blockSize-at%blockSize)
				if kept() {
					grow(e.node, at+size)
					copy(files[e.node][at:], rest[:size])
				}
				at, rest = at+size, rest[size:]
			}
		case e.op == opSync || !kept():
		case e.op == opTruncate:
			grow(e.node, e.offset)
			files[e.node] = files[e.node][:e.offset]
		case folders[e.node] == nil:
			folders[e.node] = maps.Clone(e.names)
		default:
			maps.Copy(folders[e.node], e.names)
		}
	}
	im := image{}
	var walk func(prefix string, folder *node)
	walk = func(prefix string, folder *node) {
		for name, n := range folders[folder] {
			if n != nil && n.folder {
				im[prefix+name+"/"] = ""
				walk(prefix+name+"/", n)
			} else if n != nil {
				im[prefix+name] = string(files[n])
			}
		}
	}
	walk("", r.root)
	return im
}

func (im image) digest() (sum string) {
	for _, path := range slices.Sorted(maps.Keys(im)) {
		sum += fmt.Sprintf("%s %x\n", path, md5.Sum([]byte(im[path])))
	}
	return sum
}

func TestPowerLoss(t *testing.T) {
	r, disk := newRig(t), newRecording()
	// A stretch is the numbers of effects after which the views must be as in one of allowed.
	type stretch struct {
		step
		first, last int
		allowed     []holding
	}
	var stretches []stretch
	record := func(s step, script string, before, after holding) {
		first := len(disk.effects)
		r.setJudge(disk.judge)
		r.must(t, script)
		r.setJudge(nil)
		last := len(disk.effects)
		stretches = append(stretches, stretch{s, first + 1, last - 1, []holding{before, after}}, stretch{s, last, last, []holding{after}})
	}
	held := holding{}
	for _, s := range r.steps() {
		if r.setTable(t, s.table); s.prelude != "" {
			record(s, s.prelude, held, s.before)
		}
		record(s, s.script, s.before, s.after)
		held = s.after
	}
	record(stretches[len(stretches)-1].step, closeDirectory, held, held)
	require.Equal(t, readImage(t, r.root).digest(), disk.afterLoss(len(disk.effects), func() bool { return true }).digest(), "the recording misses a call")

	tried := map[string]bool{}
	for _, s := range stretches {
		try := func(done int, lost string, survives func() bool) {
			im := disk.afterLoss(done, survives)
			if key := fmt.Sprint(im.digest(), s.allowed); !tried[key] {
				tried[key] = true
				t.Run(fmt.Sprint(s.name, " ", done, " loses ", lost), func(t *testing.T) {
					t.Log(strings.Join(slices.Sorted(maps.Keys(im)), " "))
					r.requireRecoveryOf(t, im, s.step, s.allowed...)
				})
			}
		}
		for _, i := range sample(max(0, s.last-s.first+1), 1) {
			done := s.first + i
			random := rand.New(rand.NewPCG(*pointSeed, uint64(done)))
			if len(s.allowed) == 1 || *everyPoint {
				try(done, "all", func() bool { return false })
			}
			if len(s.allowed) > 1 || *everyPoint {
				odds := []int{2, 4, 20}[random.IntN(3)]
				try(done, "some", func() bool { return random.IntN(odds) > 0 })
			}
		}
	}
}
