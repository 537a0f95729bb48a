package s3

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

// loseAnswer has the server do what was asked, and then cuts the connection.
func loseAnswer(r *http.Request, serve http.HandlerFunc) {
	serve(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func TestUploadsOutlastLostAnswers(t *testing.T) {
	all := noise(2*uploadBytes + 1)
	for _, size := range []int{0, 100, uploadBytes, len(all)} {
		server, c := start(t, nil, nil, nil)
		var writes atomic.Int32
		server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			if r.Method != http.MethodGet && !r.URL.Query().Has("uploads") && writes.Add(1)%2 == 1 {
				loseAnswer(r, serve)
			}
			serve(w, r)
		})
		u := c.Upload(t.Context(), location)
		for piece := range slices.Chunk(all[:size], 3<<20+1) {
			n, err := u.Write(piece)
			require.NoError(t, err)
			require.Len(t, piece, n)
			require.LessOrEqual(t, len(u.held), uploadBytes)
		}
		require.Empty(t, server.Paths())
		require.NoError(t, u.Close())
		u.Abort()
		stored, err := c.ReadAll(t.Context(), location, 1<<30)
		require.NoError(t, err)
		require.True(t, bytes.Equal(all[:size], stored), "size %d", size)
		require.Zero(t, server.Uploads())

		require.NoError(t, c.Remove(t.Context(), location))
		require.Empty(t, server.Paths())
	}
}

func TestFailedUploadsLeaveNothing(t *testing.T) {
	data := noise(uploadBytes + 1)
	for _, how := range []string{"aborted", "canceled", "denied"} {
		server, c := start(t, nil, nil, nil)
		ctx, cancel := context.WithCancel(t.Context())
		u := c.Upload(ctx, location)
		_, err := u.Write(data)
		require.NoError(t, err)
		require.Equal(t, 1, server.Uploads())
		switch how {
		case "aborted":
			u.Abort()
			require.ErrorIs(t, u.Close(), fs.ErrClosed)
		case "canceled":
			cancel()
			require.ErrorIs(t, u.Close(), context.Canceled)
		case "denied":
			server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				if r.Method == http.MethodPut {
					s3test.Refuse(w, http.StatusForbidden, "AccessDenied")
					return
				}
				serve(w, r)
			})
			requireFault(t, u.Close(), fault.NotAllowed, "s3:PutObject")
		}
		cancel()
		require.Zero(t, server.Uploads(), how)
		require.Empty(t, server.Paths(), how)
	}
}

func TestCreateSaysWhatItKnows(t *testing.T) {
	const lost = 0
	for _, c := range []struct {
		name     string
		there    []byte
		statuses []int // of the answers in turn; the last repeats
		want     error
	}{
		{"taken", []byte("theirs"), []int{200}, fs.ErrExist},
		{"taken, with a lost answer", []byte("theirs"), []int{lost, 200}, fs.ErrExist},
		{"taken by itself", nil, []int{lost, 200}, nil},
		{"refused after a lost answer", nil, []int{lost, 403}, ErrMaybeStored},
		{"failing", nil, []int{500}, ErrMaybeStored},
	} {
		server, client := start(t, c.there, nil, nil)
		var n atomic.Int32
		server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			switch status := c.statuses[min(int(n.Add(1)), len(c.statuses))-1]; status {
			case lost:
				loseAnswer(r, serve)
			case http.StatusOK:
				serve(w, r)
			default:
				s3test.Refuse(w, status, "Refused")
			}
		})
		err := client.Create(t.Context(), location, []byte("ours"))
		require.ErrorIs(t, err, c.want, c.name)
		require.False(t, errors.Is(err, fs.ErrExist) && errors.Is(err, ErrMaybeStored), c.name)
	}
}
