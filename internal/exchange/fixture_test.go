package exchange

import (
	"context"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

func init() { s3test.Isolate() }

const prefix = "our files/ü+%20&<x>?#"

// site is a place, and a way to its files that does not go through it.
type site struct {
	*Place
	t      *testing.T
	server *s3test.Server // nil for a folder
	root   string
}

func folderSite(t *testing.T) *site {
	s := &site{t: t, root: filepath.Join(t.TempDir(), prefix)}
	return s.open(s.root)
}

func bucketSite(t *testing.T) *site {
	s := &site{t: t, server: s3test.Start(t), root: "bucket/" + prefix}
	t.Setenv("AWS_ENDPOINT_URL", s.server.URL)
	return s.open("s3://" + s.root)
}

func (s *site) open(location string) *site {
	var err error
	s.Place, err = Open(s.t.Context(), location)
	require.NoError(s.t, err)
	return s
}

func everywhere(t *testing.T, test func(*testing.T, *site)) {
	t.Run("folder", func(t *testing.T) { test(t, folderSite(t)) })
	t.Run("s3", func(t *testing.T) { test(t, bucketSite(t)) })
}

// files lists the files in the place, and the folders that are empty.
func (s *site) files() (names []string) {
	if s.server != nil {
		for _, path := range s.server.Paths() {
			names = append(names, strings.TrimPrefix(path, s.root+"/"))
		}
		return names
	}
	require.NoError(s.t, fs.WalkDir(os.DirFS(s.root), ".", func(path string, _ fs.DirEntry, err error) error {
		if inside, _ := os.ReadDir(filepath.Join(s.root, path)); path != "." && len(inside) == 0 {
			names = append(names, path)
		}
		return err
	}))
	slices.Sort(names)
	return names
}

func (s *site) get(name string) []byte {
	if s.server != nil {
		return s.server.Get(s.root + "/" + name)
	}
	data, err := os.ReadFile(filepath.Join(s.root, name))
	require.NoError(s.t, err)
	return data
}

func (s *site) set(name string, data []byte) {
	if s.server != nil {
		s.server.Put(s.root+"/"+name, data)
		return
	}
	path := filepath.Join(s.root, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(s.t, os.WriteFile(path, data, 0o666))
}

type letter struct {
	share      int
	name, data string
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // never fails
	return string(data)
}

// post sends l in writes of uneven sizes.
func post(ctx context.Context, p *Parcel, l letter) error {
	return p.Send(ctx, l.share, l.name, func(w io.Writer) (err error) {
		for rest, size := l.data, 1; err == nil && rest != ""; size *= 7 {
			size = min(size, len(rest))
			_, err = io.WriteString(w, rest[:size])
			rest = rest[size:]
		}
		return err
	})
}

func begin(t *testing.T, j *Job, task exec.Task, shares int, letters ...letter) *Parcel {
	p, err := j.Create(t.Context(), task, shares)
	require.NoError(t, err)
	t.Cleanup(p.Abort)
	for _, l := range letters {
		require.NoError(t, post(t.Context(), p, l))
	}
	return p
}

func send(t *testing.T, j *Job, task exec.Task, shares int, letters ...letter) Ref {
	ref, err := begin(t, j, task, shares, letters...).Close()
	require.NoError(t, err)
	return ref
}

func all(string) bool { return true }

// receive returns the letters that were read to their ends.
func receive(ctx context.Context, in exec.Inbox, from exec.Task, wanted func(string) bool, shares ...int) (got []letter, _ error) {
	for _, share := range shares {
		err := in.Receive(ctx, from, share, wanted, func(name string, r io.Reader) error {
			data, err := io.ReadAll(r)
			if err == nil {
				got = append(got, letter{share, name, string(data)})
			}
			return err
		})
		if err != nil {
			return got, err
		}
	}
	return got, nil
}
