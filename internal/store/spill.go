package store

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
)

const spillPrefix = "spill-"

// SpillFolder returns a path at which the caller may make a folder of temporary files.
// release removes it. Should the process die first, the next commit does.
func (s *Store) SpillFolder() (path string, release func(), err error) {
	f := &s.files
	f.mu.Lock()
	defer f.mu.Unlock()
	name, err := f.claimNew(func() string { return spillPrefix + rand.Text() })
	if err != nil {
		return "", nil, diskError(err)
	}
	f.pending[name], path = true, filepath.Join(s.dir, name)
	return path, func() {
		_ = os.RemoveAll(path) // or a sweep will
		f.disown(name)
	}, nil
}

// sweepSpills removes the folders that dead processes have left. The caller holds the write lock.
func (s *Store) sweepSpills() {
	entries, _ := os.ReadDir(s.dir) // leftovers do no harm until the next sweep
	for _, e := range entries {
		if e.IsDir() && isSpillName(e.Name()) && s.files.abandoned(e.Name()) {
			_ = os.RemoveAll(filepath.Join(s.dir, e.Name()))
		}
	}
}

// isSpillName is strict, because people keep folders of their own in the directory.
func isSpillName(name string) bool {
	const leastRandom, base32 = 26, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	random, ok := strings.CutPrefix(name, spillPrefix)
	return ok && len(random) >= leastRandom && strings.Trim(random, base32) == ""
}
