package main

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCtrlCEndsACommandThatWaits(t *testing.T) {
	const variable = "MVD_TEST_INTERRUPTED"
	if sql := os.Getenv(variable); sql != "" {
		os.Args = []string{"mvd", "sql", "--format", "csv", "-c", sql}
		main()
	}
	newShell(t)
	interrupt := func(sql string, stdout *os.File, awaitWork func()) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), variable+"="+sql), stdout, &stderr
		require.NoError(t, cmd.Start())
		awaitWork()
		require.NoError(t, cmd.Process.Signal(os.Interrupt))
		// A command that ignores the signal is killed, and so has another status.
		defer time.AfterFunc(20*time.Second, cancel).Stop()
		require.EqualError(t, cmd.Wait(), "exit status 1")
		require.True(t, strings.HasSuffix(stderr.String(), "Error: interrupted\n"), stderr.String())
	}
	unread, stdout, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _, _ = unread.Close(), stdout.Close() }()
	interrupt("SELECT repeat('x', 4000000)", stdout, func() {
		_, err := unread.Read(make([]byte, 1000))
		require.NoError(t, err)
	})

	asked := make(chan struct{}, 16)
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	defer stalled.Close()
	interrupt("CREATE EXTERNAL SCHEMA s FROM ICEBERG CATALOG 'c' DATABASE 'd' PROPERTIES ('uri' = '"+stalled.URL+"'); SELECT * FROM s.t", stdout, func() { <-asked })
}
