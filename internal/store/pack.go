package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Pack names are random, so that one name never means two contents. The
// suffix says where the pack is.
const (
	fileSuffix   = ".seg"
	inlineSuffix = ".row"
)

// pack is the bytes of some segments: a mapped file, or a row of the database.
type pack struct {
	name    string
	data    []byte   // nil if the pack is missing
	mapping *mapping // nil unless it is a file

	mu sync.Mutex
	// segments makes one value stand for each stored segment, so that views
	// which share it can be seen to.
	segments map[int64]*segment
}

func newPackName(suffix string) string { return strings.ToLower(rand.Text()) + suffix }

func (p *pack) inline() bool { return strings.HasSuffix(p.name, inlineSuffix) }

func (p *pack) segment(offset, size int64, t tally) *segment {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.segments[offset]
	if s == nil {
		s = &segment{tally: t, pack: p, offset: offset, size: size}
		if offset >= 0 && size >= 0 && size <= int64(len(p.data))-offset {
			s.data = p.data[offset : offset+size]
		}
		if p.segments == nil {
			p.segments = map[int64]*segment{}
		}
		p.segments[offset] = s
	}
	return s
}

// mapPack maps an open file until the pack is unreachable. Whoever reads a
// segment keeps that segment alive meanwhile.
func (f *packFiles) mapPack(name string, file *os.File) (*pack, error) {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return &pack{name: name}, diskError(err)
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, diskError(&fs.PathError{Op: "map", Path: file.Name(), Err: err})
	}
	m := &mapping{owner: f.resident, data: data, touched: make([]atomic.Bool, (len(data)+regionSize-1)/regionSize)}
	if len(data) > 2*regionSize {
		m.file, _ = os.Open(file.Name()) // without it, every read goes through the mapping
	}
	p := &pack{name: name, data: data, mapping: m}
	runtime.AddCleanup(p, (*mapping).unmap, m)
	return p, nil
}

// packFiles is the directory of packs.
type packFiles struct {
	dir      string
	lockPath string
	resident *residency

	mu sync.Mutex
	// pending holds the files that this process made and has not committed.
	pending map[string]bool
	// claims has a lock for each of them, which tells other processes so. It is
	// opened when first needed.
	claims lockFile
}

// claim takes the lock of a file's name, unless another store has it. The caller holds f.mu.
func (f *packFiles) claim(name string) (claimed bool, err error) {
	if f.claims.File == nil {
		if f.claims, err = openLockFile(f.lockPath); err != nil {
			return false, err
		}
	}
	return f.claims.try(packSpan(name))
}

// claimNew draws names until it has the lock of one. The caller holds f.mu.
func (f *packFiles) claimNew(draw func() string) (string, error) {
	for {
		name := draw()
		if claimed, err := f.claim(name); claimed || err != nil {
			return name, err
		}
	}
}

// close leaves the pending files to the next sweep.
func (f *packFiles) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.claims.File != nil {
		f.claims.close()
		f.claims.File = nil
	}
}

func (f *packFiles) path(name string) string { return filepath.Join(f.dir, filepath.Base(name)) }

// create makes a pending file, which is claimed before any sweep can see it.
func (f *packFiles) create() (name string, file *os.File, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if name, err = f.claimNew(func() string { return newPackName(fileSuffix) }); err != nil {
		return "", nil, err
	}
	if file, err = os.OpenFile(f.path(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		f.claims.unlock(packSpan(name))
		return "", nil, err
	}
	f.pending[name] = true
	return name, file, nil
}

func (f *packFiles) createUnnamed() (*os.File, error) {
	name, file, err := f.create()
	f.discard(name)
	return file, err
}

// open maps a file. A missing one gives a pack without data.
func (f *packFiles) open(name string) (*pack, error) {
	file, err := os.Open(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return &pack{name: name}, nil
	} else if err != nil {
		return nil, diskError(err)
	}
	p, err := f.mapPack(name, file)
	return p, errors.Join(err, file.Close())
}

// disown ends a file's time as pending, and reports whether it was.
func (f *packFiles) disown(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.pending[name] {
		return false
	}
	if delete(f.pending, name); f.claims.File != nil {
		f.claims.unlock(packSpan(name))
	}
	return true
}

// discard removes a pending file. If that fails, a later sweep tries again.
func (f *packFiles) discard(name string) {
	if f.disown(name) {
		_ = os.Remove(f.path(name))
	}
}

// sweep removes the files that are neither live nor pending in any process. The
// caller holds the write lock, without which no file passes from pending to live.
func (f *packFiles) sweep(live map[string]*pack) {
	entries, _ := os.ReadDir(f.dir) // leftovers do no harm until the next sweep
	for _, e := range entries {
		if name := e.Name(); strings.HasSuffix(name, fileSuffix) && live[name] == nil && f.abandoned(name) {
			_ = os.Remove(f.path(name))
		}
	}
}

// abandoned reports whether a file is known to be pending in no process.
func (f *packFiles) abandoned(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending[name] {
		return false
	}
	claimed, _ := f.claim(name) // in doubt, the file stays
	if claimed {
		f.claims.unlock(packSpan(name))
	}
	return claimed
}
