package store

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/mvd/mvd/internal/fault"
)

const (
	notesName   = "pending"
	noteSuffix  = ".note"
	draftSuffix = ".new"
)

// Note is a small file that outlasts its process, outside any version of the store.
// It has one holder at a time. The file is a line with a checksum, and then the data.
type Note struct {
	path string
	lock lockFile
}

// NewNote returns a note that has no file until it is written.
func (s *Store) NewNote() (*Note, error) {
	for {
		if n, err := s.holdNote(rand.Text() + noteSuffix); n != nil || err != nil {
			return n, err
		}
	}
}

// holdNote returns nil if the note has a holder.
func (s *Store) holdNote(name string) (*Note, error) {
	lock, err := openLockFile(s.files.lockPath)
	if err != nil {
		return nil, diskError(err)
	}
	if locked, err := lock.try(packSpan(name)); !locked {
		lock.close()
		return nil, diskError(err)
	}
	return &Note{path: filepath.Join(s.dir, notesName, name), lock: lock}, nil
}

// AdoptNotes returns the notes that nobody holds, even with an error. The caller then holds them.
func (s *Store) AdoptNotes() (notes []*Note, err error) {
	files, err := os.ReadDir(filepath.Join(s.dir, notesName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, diskError(err)
	}
	var names []string
	for _, file := range files {
		if name := strings.TrimSuffix(file.Name(), draftSuffix); strings.HasSuffix(name, noteSuffix) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		n, failure := s.holdNote(name)
		if n != nil {
			// Its holder may have removed it since the listing, or died before it was whole.
			if _, missing := os.Stat(n.path); errors.Is(missing, fs.ErrNotExist) {
				failure = n.Remove()
			} else {
				notes = append(notes, n)
			}
		}
		err = errors.Join(err, failure)
	}
	return notes, err
}

// Path returns where the note is kept.
func (n *Note) Path() string { return n.path }

func checksumLine(data []byte) []byte {
	sum := xxh3.Hash128(data).Bytes()
	return append(hex.AppendEncode(nil, sum[:]), '\n')
}

// Write replaces the note's data, atomically and durably.
func (n *Note) Write(data []byte) error {
	dir, draft := filepath.Dir(n.path), n.path+draftSuffix
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return diskError(err)
	}
	if err := os.WriteFile(draft, append(checksumLine(data), data...), 0o666); err != nil {
		return diskError(err)
	}
	if err := syncPath(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, n.path); err != nil {
		return diskError(err)
	}
	return errors.Join(syncPath(dir), syncPath(filepath.Dir(dir)))
}

// Read returns the note's data, or an error of [fault.DamagedState].
func (n *Note) Read() ([]byte, error) {
	content, err := os.ReadFile(n.path)
	if err != nil {
		return nil, diskError(err)
	}
	_, data, _ := bytes.Cut(content, []byte{'\n'})
	if !bytes.HasPrefix(content, checksumLine(data)) {
		return nil, fault.New(fault.DamagedState, "its checksum is wrong")
	}
	return data, nil
}

// Leave lets go of the note, for another to adopt.
func (n *Note) Leave() { n.lock.close() }

// Remove deletes the note, and lets go of it. The deletion is durable.
func (n *Note) Remove() (err error) {
	defer n.Leave()
	removed := false
	for _, path := range []string{n.path + draftSuffix, n.path} {
		if failure := os.Remove(path); !errors.Is(failure, fs.ErrNotExist) {
			removed, err = true, errors.Join(err, failure)
		}
	}
	if !removed || err != nil {
		return diskError(err)
	}
	return syncPath(filepath.Dir(n.path))
}

// LastViewID returns the greatest ID that a view has ever had.
func (s *Snapshot) LastViewID() int64 { return s.lastID }
