package exchange

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

// multipart is a size that S3 gets in several parts, and gives back in several windows.
const multipart = 9<<20 + 1

var first exec.Task

func TestItemsArriveAsSent(t *testing.T) {
	letters := []letter{
		{1, "a", "x"}, {1, "empty", ""}, {1, "a", "again"}, {1, "", "nameless"}, {1, "../\x00\xff\n" + strings.Repeat("n", 70000), "odd"},
		{2, "empty", ""},
		{4, "a", noise(blockBytes)}, {4, "skip", noise(300 << 10)}, {4, "b", noise(multipart)}, {4, "skip", "s"}, {4, "c", noise(100)}, {4, "empty", ""},
		{6, "a", noise(64 << 10)},
	}
	everywhere(t, func(t *testing.T, s *site) {
		j, from := s.Job("j"), exec.Task{Round: 1, Share: 1}
		in := j.Inbox(8, [][]Ref{nil, {{}, send(t, j, from, 8, letters...)}})
		var group errgroup.Group
		for _, skipped := range []string{"none", "skip", "a"} {
			group.Go(func() error {
				got, err := receive(t.Context(), in, from, func(name string) bool { return name != skipped }, 0, 1, 2, 3, 4, 5, 6, 7)
				if err == nil && !slices.Equal(got, slices.DeleteFunc(slices.Clone(letters), func(l letter) bool { return l.name == skipped })) {
					err = fmt.Errorf("other items arrived without %q", skipped)
				}
				return err
			})
		}
		require.NoError(t, group.Wait())

		whole := make([]byte, multipart)
		require.NoError(t, in.Receive(t.Context(), from, 4, func(name string) bool { return name == "b" }, func(_ string, r io.Reader) error {
			_, err := io.ReadFull(r, whole)
			return err
		}))
		require.True(t, string(whole) == noise(multipart))
		require.NoError(t, in.Receive(t.Context(), from, 6, all, func(_ string, r io.Reader) error {
			return iotest.TestReader(r, []byte(noise(64<<10)))
		}))
	})
}

func TestAttemptsDoNotMeet(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		j := s.Job("j")
		late, lost := begin(t, j, first, 2, letter{0, "a", "late"}), begin(t, j, first, 2, letter{0, "a", "lost"})
		ref := send(t, j, first, 2, letter{0, "a", "accepted"})
		lost.Abort()
		_, err := late.Close()
		require.NoError(t, err)
		got, err := receive(t.Context(), j.Inbox(2, [][]Ref{{ref}}), first, all, 0, 1)
		require.NoError(t, err)
		require.Equal(t, []letter{{0, "a", "accepted"}}, got)
	})
}

func TestReceiverFetchesOnlyItsOwnBytes(t *testing.T) {
	s := bucketSite(t)
	var letters []letter
	for share, size := range []int{100, 10 << 10} {
		for i := range 100 {
			letters = append(letters, letter{share, fmt.Sprint(i), noise(size)})
		}
	}
	in := s.Job("j").Inbox(4, [][]Ref{{send(t, s.Job("j"), first, 4, letters...)}})
	s.server.Requests()
	for _, step := range []struct {
		why                    string
		share                  int
		wanted                 func(string) bool
		items, requests, bytes int
	}{
		{"the table, and a small section whole", 0, all, 100, 2, 12 << 10},
		{"which is remembered", 0, all, 100, 0, 0},
		{"an empty section", 2, all, 0, 0, 0},
		{"a directory, and items far apart", 1, func(name string) bool { return name == "1" || name == "90" }, 2, 3, 22 << 10},
		{"items close together", 1, func(name string) bool { return strings.HasSuffix(name, "0") }, 10, 1, 910 << 10},
	} {
		got, err := receive(t.Context(), in, first, step.wanted, step.share)
		require.NoError(t, err)
		requests, bytes := s.server.Requests(), 0
		for _, r := range requests {
			bytes += r.Bytes
		}
		require.Len(t, got, step.items, step.why)
		require.Len(t, requests, step.requests, step.why)
		require.LessOrEqual(t, bytes, step.bytes, step.why)
	}
}

func TestEveryDamagedOrLostByteIsFound(t *testing.T) {
	letters := []letter{{0, "a", "one"}, {0, "b", ""}, {1, "a", "three"}}
	everywhere(t, func(t *testing.T, s *site) {
		j := s.Job("j")
		ref := send(t, j, first, 2, letters...)
		name := s.files()[0]
		good := s.get(name)
		check := func(data []byte, ref Ref, shares int) {
			s.set(name, data)
			got, err := receive(t.Context(), j.Inbox(shares, [][]Ref{{ref}}), first, all, 0, 1)
			require.Equal(t, fault.DamagedFile, fault.CodeOf(err), "%v", err)
			require.ErrorContains(t, err, name)
			require.Subset(t, letters, got)
		}
		for i := range good {
			bad := slices.Clone(good)
			bad[i] ^= 1 << (i % 8)
			check(bad, ref, 2)
			check(good[:i], ref, 2)
		}
		for _, size := range []int64{-1, 0, ref.Size - 1, ref.Size + 1, 1<<63 - 1} {
			check(good, Ref{ref.Token, size}, 2)
		}
		check(good, ref, 4)

		other := send(t, j, first, 2, letters...)
		check(s.get("mvd-job-j/0-0-"+other.Token+".parcel"), ref, 2)

		require.NoError(t, j.Remove(t.Context()))
		_, err := receive(t.Context(), j.Inbox(2, [][]Ref{{ref}}), first, all, 0)
		require.Equal(t, fault.MissingFile, fault.CodeOf(err))
		require.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestDamageIsFoundHoweverAnItemIsRead(t *testing.T) {
	const size = 400 << 10
	everywhere(t, func(t *testing.T, s *site) {
		j := s.Job("j")
		in := j.Inbox(2, [][]Ref{{send(t, j, first, 2, letter{0, "a", noise(size)})}})
		name, nonsense := s.files()[0], errors.New("nonsense")
		refuse := func(string, io.Reader) error { return nonsense }
		require.ErrorIs(t, in.Receive(t.Context(), first, 0, all, refuse), nonsense)

		data := s.get(name)
		data[size/2]++
		for _, bad := range [][]byte{data, data[:size/2]} {
			s.set(name, bad)
			for _, read := range []func(string, io.Reader) error{
				refuse,
				func(string, io.Reader) error { return nil },
				func(_ string, r io.Reader) error {
					_, err := io.ReadFull(r, make([]byte, size))
					require.Error(t, err)
					return nil
				},
			} {
				require.Equal(t, fault.DamagedFile, fault.CodeOf(in.Receive(t.Context(), first, 0, all, read)))
			}
		}
	})
}

func TestSizesMustAddUp(t *testing.T) {
	for _, size := range []int64{9, 11, -1} {
		_, ok := parseTable(appendSection(nil, section{middle: size, end: size}), 10)
		require.False(t, ok, size)
		_, ok = parseDirectory(appendItem(nil, item{end: size}), section{middle: 10})
		require.False(t, ok, size)
	}
	_, ok := parseTable(appendSection(nil, section{middle: -5, end: 10}), 10)
	require.False(t, ok, "a sum that wraps around")
}

func TestUnfinishedParcelLeavesNothing(t *testing.T) {
	broken, large := errors.New("broken"), letter{1, "a", noise(multipart)}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	everywhere(t, func(t *testing.T, s *site) {
		for why, spoil := range map[string]func(*Parcel) error{
			"aborted":       func(p *Parcel) error { p.Abort(); return post(t.Context(), p, letter{share: 1}) },
			"failed":        func(p *Parcel) error { return p.Send(t.Context(), 1, "b", func(io.Writer) error { return broken }) },
			"canceled":      func(p *Parcel) error { return post(ended, p, letter{share: 1}) },
			"out of order":  func(p *Parcel) error { return post(t.Context(), p, letter{share: 0}) },
			"no such share": func(p *Parcel) error { return post(t.Context(), p, letter{share: 2}) },
		} {
			p := begin(t, s.Job("j"), first, 2, large)
			require.True(t, s.server == nil || s.server.Uploads() == 1, "it is streamed")
			require.Error(t, spoil(p), why)
			_, err := p.Close()
			require.Error(t, err, why)
			require.Empty(t, s.files(), why)
			require.True(t, s.server == nil || s.server.Uploads() == 0, why)
		}
	})
}

func TestFailedWriteCannotBeIgnored(t *testing.T) {
	s := bucketSite(t)
	p := begin(t, s.Job("j"), first, 2)
	s.server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if r.Method != http.MethodPut {
			serve(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		s3test.Refuse(w, http.StatusForbidden, "AccessDenied")
	})
	err := p.Send(t.Context(), 0, "a", func(w io.Writer) error {
		_, _ = w.Write(make([]byte, multipart))
		return nil
	})
	require.Equal(t, fault.NotAllowed, fault.CodeOf(err))
	require.Zero(t, s.server.Uploads())
}

func TestReadGoesOnAfterACut(t *testing.T) {
	s, l := bucketSite(t), letter{0, "a", noise(300 << 10)}
	in := s.Job("j").Inbox(2, [][]Ref{{send(t, s.Job("j"), first, 2, l)}})
	var cut atomic.Bool
	s.server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if strings.HasPrefix(r.Header.Get("Range"), "bytes=0-") && !cut.Swap(true) {
			w = halving{w}
		}
		serve(w, r)
	})
	got, err := receive(t.Context(), in, first, all, 0)
	require.NoError(t, err)
	require.True(t, cut.Load() && slices.Equal(got, []letter{l}))
}

type halving struct{ http.ResponseWriter }

func (h halving) Write(p []byte) (int, error) { return h.ResponseWriter.Write(p[:len(p)/2]) }
