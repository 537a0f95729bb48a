//go:build integration

package integration

import (
	"bytes"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/exchange"
	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/lake/s3"
)

func TestExchangeOnSeaweedFS(t *testing.T) {
	for _, variable := range awsEnv(startSeaweed(t).s3) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	const location = "s3://data/our files/ü+&"
	ctx := t.Context()
	settings, err := s3.Parse(nil)
	require.NoError(t, err)
	store := s3.New(settings, nil)
	foreign := location + "/mvd-job-done/notes.txt"
	require.NoError(t, store.Put(ctx, foreign, []byte("theirs")))
	place, err := exchange.Open(ctx, location)
	require.NoError(t, err)

	item := bytes.Repeat([]byte("in several parts "), 600_000)
	begin := func(job string) *exchange.Parcel {
		parcel, err := place.Job(job).Create(ctx, exec.Task{}, 2)
		require.NoError(t, err)
		require.NoError(t, parcel.Send(ctx, 1, "item", func(w io.Writer) error {
			_, err := w.Write(item)
			return err
		}))
		return parcel
	}
	done := place.Job("done")
	require.NoError(t, done.PutOrder(ctx, []byte("order")))
	begin("aborted").Abort()
	begin("killed")
	ref, err := begin("done").Close()
	require.NoError(t, err)
	var got bytes.Buffer
	require.NoError(t, done.Inbox(2, [][]exchange.Ref{{ref}}).Receive(ctx, exec.Task{}, 1, func(string) bool { return true },
		func(_ string, r io.Reader) error {
			_, err := got.ReadFrom(r)
			return err
		}))
	require.True(t, bytes.Equal(item, got.Bytes()))

	jobs, err := place.Jobs(ctx)
	require.NoError(t, err)
	var names []string
	for _, job := range jobs {
		names = append(names, job.Name)
		require.NoError(t, place.Job(job.Name).Remove(ctx))
	}
	require.Equal(t, []string{"done", "killed"}, names)
	_, err = done.Order(ctx)
	require.ErrorIs(t, err, fs.ErrNotExist)
	uploads, err := store.Unfinished(ctx, "s3://data/")
	require.NoError(t, err)
	require.Empty(t, uploads)
	left, err := store.Objects(ctx, "s3://data/")
	require.NoError(t, err)
	require.Len(t, left, 1)
	require.Equal(t, foreign, left[0].Location)
}
