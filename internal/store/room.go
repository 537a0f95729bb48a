package store

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"
)

// SQLite needs room to open a database, and to commit the removal that would make
// room. So a file, the reserve, is kept to be given up on a full disk.
const (
	reserveName = "reserve"
	reserveSize = 512 << 10
	reserveStep = 64 << 10
	// keptForDrops is the part of the reserve that nothing else may use.
	keptForDrops = reserveSize / 2
)

// withReserve calls try, and again with more room for as long as the disk is full
// and the reserve is larger than keep says.
func (s *Store) withReserve(keep func() int64, try func() error) error {
	path := filepath.Join(s.dir, reserveName)
	for range reserveSize / reserveStep {
		err := try()
		if !isFull(err) {
			return err
		}
		info, missing := os.Stat(path)
		if least := keep(); missing != nil || info.Size() <= least || os.Truncate(path, max(least, info.Size()-reserveStep)) != nil {
			return err
		}
	}
	return try()
}

// refillReserve takes what room there is. The next commit tries for the rest.
func (s *Store) refillReserve() {
	path, size := filepath.Join(s.dir, reserveName), int64(0)
	if info, err := os.Stat(path); err == nil {
		size = info.Size()
	}
	if size >= reserveSize {
		return
	}
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666); err == nil {
		filling := make([]byte, reserveSize-size)
		_, _ = rand.Read(filling) // zeros take no room on a file system that compresses
		_, _ = file.WriteAt(filling, size)
		_ = file.Close()
	}
}

// reserveToKeep returns how much of the reserve is out of bounds to the commit of next.
// Only one that leads to the removal of files may use any.
func (s *Store) reserveToKeep(latest, next *Snapshot) int64 {
	if len(next.views) < len(latest.views) {
		return 0
	}
	entries, _ := os.ReadDir(s.files.dir) // in doubt, there are no leftovers
	for _, e := range entries {
		if name := e.Name(); filepath.Ext(name) == fileSuffix && latest.packs[name] == nil && next.packs[name] == nil && s.files.abandoned(name) {
			return keptForDrops
		}
	}
	return reserveSize
}

// collections are the times at which [unmapSoon] looks. The later ones are for readers that were still at work.
var collections = [...]struct {
	after   time.Duration
	pending atomic.Bool
}{{after: 50 * time.Millisecond}, {after: time.Second}, {after: 10 * time.Second}}

// unmapSoon runs the garbage collector. A removed pack keeps its room on the disk
// until its mapping is collected, which in an idle process takes minutes.
func unmapSoon() {
	for i := range collections {
		if c := &collections[i]; !c.pending.Swap(true) {
			time.AfterFunc(c.after, func() {
				c.pending.Store(false)
				runtime.GC()
			})
		}
	}
}
