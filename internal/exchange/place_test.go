package exchange

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

func TestLocations(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for given, want := range map[string]string{
		"s3://b": "s3://b", "S3A://b/a b//": "s3://b/a b", "x/../y/": dir + "/y",
		"file:///a%20b": "/a%20b", "file:/a": "/a", "file://localhost/a/": "/a",
	} {
		p, err := locate(given)
		require.NoError(t, err, given)
		require.Equal(t, want, p.String())
	}
	for _, given := range []string{
		"", " ", "s3://", "s3:///a", "s3:/b/a", "s3://b/a/../c", "s3://b//a", "s3://key:secret@b/a", "s3://b/a\n", "a\x00", "\xff",
		"gs://key:secret@b/a", "file://", "file://host/a", "file://localhostile/a",
	} {
		_, err := locate(given)
		require.Equal(t, fault.InvalidParameter, fault.CodeOf(err), given)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestOpenProvesThePlace(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) { require.Empty(t, s.files()) })

	folder := folderSite(t)
	folder.set("file", []byte("x"))
	_, err := Open(t.Context(), folder.root+"/file")
	require.Equal(t, fault.IO, fault.CodeOf(err))
	require.ErrorContains(t, err, "not a directory")

	s := bucketSite(t)
	for _, refused := range []string{"x-id=PutObject", "x-id=GetObject", "x-id=DeleteObject", "list-type"} {
		s.refuse(refused, http.StatusForbidden, "AccessDenied")
		_, err := Open(t.Context(), s.String())
		var worded *fault.Error
		require.ErrorAs(t, err, &worded, refused)
		require.Equal(t, fault.NotAllowed, worded.Code)
		require.Contains(t, worded.Hint, "--exchange")
	}
}

// refuse has the store fail the requests whose queries hold some text.
func (s *site) refuse(query string, status int, code string) {
	s.server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if strings.Contains(r.URL.RawQuery, query) {
			s3test.Refuse(w, status, code)
		} else {
			serve(w, r)
		}
	})
}

func TestOrder(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		j := s.Job("j")
		_, err := j.Order(t.Context())
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.Equal(t, fault.MissingFile, fault.CodeOf(err))
		for _, order := range []string{"a longer one", "", "last"} {
			require.NoError(t, j.PutOrder(t.Context(), []byte(order)))
			got, err := j.Order(t.Context())
			require.NoError(t, err)
			require.Equal(t, order, string(got))
		}
		require.Equal(t, []string{"mvd-job-j/order"}, s.files())
		good := s.get("mvd-job-j/order")
		for size := range good {
			s.set("mvd-job-j/order", good[:size])
			_, err = j.Order(t.Context())
			require.Equal(t, fault.DamagedFile, fault.CodeOf(err))
		}
		s.set("mvd-job-k/order", good)
		_, err = s.Job("k").Order(t.Context())
		require.Equal(t, fault.DamagedFile, fault.CodeOf(err))
	})
}

func TestBadNamesAreRefused(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		ctx, j := t.Context(), s.Job("j")
		ref := send(t, j, first, 2, letter{0, "a", "x"})
		before := s.files()
		refused := func(err error) {
			t.Helper()
			require.Equal(t, fault.ProtocolViolation, fault.CodeOf(err), "%v", err)
		}
		for _, name := range []string{"", ".", "j/", "j/..", "x/../mvd-job-j", `j\`, "j\n", "j\x00", "a b", "*", strings.Repeat("j", 129)} {
			bad := s.Job(name)
			refused(bad.PutOrder(ctx, nil))
			refused(bad.Remove(ctx))
			_, err := bad.Order(ctx)
			refused(err)
			_, err = bad.Create(ctx, first, 2)
			refused(err)
			_, err = receive(ctx, bad.Inbox(2, [][]Ref{{ref}}), first, all, 0)
			refused(err)
		}
		for _, token := range []string{"", "/../../../../abc", ref.Token + "/", strings.ToUpper("a" + ref.Token[1:])} {
			_, err := receive(ctx, j.Inbox(2, [][]Ref{{{token, ref.Size}}}), first, all, 0)
			refused(err)
		}
		for _, task := range []exec.Task{{Round: -1}, {Share: -1}, {Share: 2}} {
			_, err := j.Create(ctx, task, 2)
			refused(err)
			_, err = receive(ctx, j.Inbox(2, [][]Ref{{ref}}), task, all, 0)
			refused(err)
		}
		for _, shares := range []int{-1, 0, exec.MaxShares + 1} {
			_, err := j.Create(ctx, first, shares)
			refused(err)
			_, err = receive(ctx, j.Inbox(shares, [][]Ref{{ref}}), first, all, 0)
			refused(err)
		}
		_, err := receive(ctx, j.Inbox(2, [][]Ref{{ref}}), first, all, 2)
		refused(err)
		require.Equal(t, before, s.files())
	})
}

func (s *site) jobs() (names []string) {
	jobs, err := s.Jobs(s.t.Context())
	require.NoError(s.t, err)
	for _, job := range jobs {
		require.WithinDuration(s.t, time.Now(), job.LastWritten, time.Hour)
		names = append(names, job.Name)
	}
	return names
}

func TestSweepTakesOnlyWhatMvdMade(t *testing.T) {
	foreign := []string{
		"mvd-job-a/notes.txt", "mvd-job-a/order.bak", "mvd-job-a/sub/order", "mvd-job-b.old/order",
		"mvd-job-file", "mvd-job-theirs/order/x", "order", "sales/order",
	}
	everywhere(t, func(t *testing.T, s *site) {
		for _, name := range foreign {
			s.set(name, []byte("theirs"))
		}
		require.Empty(t, s.jobs())
		require.NoError(t, s.Job("a").PutOrder(t.Context(), []byte("x")))
		for share := range 8 {
			send(t, s.Job("a"), exec.Task{Share: share}, 8)
		}
		send(t, s.Job("ab"), first, 2)
		for range 4 { // as killed workers leave them
			_, err := begin(t, s.Job("killed"), first, 2).sink.Write(make([]byte, multipart))
			require.NoError(t, err)
		}
		require.Equal(t, []string{"a", "ab", "killed"}, s.jobs())

		for _, name := range []string{"a", "a", "theirs", "file", "absent"} {
			require.NoError(t, s.Job(name).Remove(t.Context()))
		}
		require.Equal(t, []string{"ab", "killed"}, s.jobs())
		require.NoError(t, s.Job("ab").Remove(t.Context()))
		require.NoError(t, s.Job("killed").Remove(t.Context()))
		require.Empty(t, s.jobs())
		require.Equal(t, foreign, s.files())
		require.True(t, s.server == nil || s.server.Uploads() == 0)
	})
}

func TestSweepOfAFolder(t *testing.T) {
	s, elsewhere := folderSite(t), folderSite(t)
	elsewhere.set("order", []byte("theirs"))
	require.NoError(t, os.Symlink(elsewhere.root, s.root+"/mvd-job-link"))
	require.NoError(t, os.Mkdir(s.root+"/mvd-job-empty", 0o777))
	require.Equal(t, []string{"empty"}, s.jobs())
	require.NoError(t, s.Job("link").Remove(t.Context()))
	require.NoError(t, s.Job("empty").Remove(t.Context()))
	require.Equal(t, []string{"order"}, elsewhere.files())
	require.NoError(t, os.Remove(s.root+"/mvd-job-link"))
	require.Empty(t, s.files())

	for range 3 {
		send(t, s.Job("j"), first, 2)
	}
	for i, name := range s.files() {
		at := time.Unix([]int64{100, 300, 200}[i], 0)
		require.NoError(t, os.Chtimes(filepath.Join(s.root, name), at, at))
	}
	jobs, err := s.Jobs(t.Context())
	require.NoError(t, err)
	require.Equal(t, []Entry{{"j", time.Unix(300, 0)}}, jobs)
}

func TestAbortsDoNotFailOtherAttempts(t *testing.T) {
	s := folderSite(t)
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			for range 200 {
				p, err := s.Job("j").Create(t.Context(), first, 2)
				if err != nil {
					return err
				}
				p.Abort()
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	require.Empty(t, s.files())
}

func TestRemoveInLesserStores(t *testing.T) {
	s := bucketSite(t)
	j := s.Job("j")
	fill := func() {
		require.NoError(t, j.PutOrder(t.Context(), nil))
		send(t, j, first, 2)
	}
	for _, query := range []string{"delete", "uploads"} {
		for status, code := range map[int]string{400: "MissingContentMD5", 403: "AccessDenied", 501: "NotImplemented"} {
			if query == "uploads" && status == 400 {
				continue
			}
			s.refuse(query, status, code)
			fill()
			require.NoError(t, j.Remove(t.Context()), code)
			require.Empty(t, s.files())
		}
	}
	fill()
	s.refuse("list-type", http.StatusForbidden, "AccessDenied")
	require.Error(t, j.Remove(t.Context()))
	require.Len(t, s.files(), 1)
	require.NotContains(t, s.files(), "mvd-job-j/order", "the order goes first")
}
