//go:build integration

package integration

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// fleet is a server and its workers, with a task queue and an exchange of their own.
// They all reach S3 through the gate.
type fleet struct {
	*user
	temporal temporal
	bucket   bucket
	gate     *s3Gate
	// name is that of the queue, and of the fleet's folder in the bucket.
	name string
	// local has the tables in its sandbox, of which the fleet reads a copy on S3.
	local *user

	server  running
	conn    *pgx.Conn
	workers map[string]running
	scratch string
}

func newFleet(t *testing.T, name string, s seaweed, temporal temporal) *fleet {
	f := &fleet{
		user: newUser(t), local: newUser(t), temporal: temporal, bucket: s.bucket(t), gate: newS3Gate(t, s.s3),
		name: name, workers: map[string]running{}, scratch: t.TempDir(),
	}
	f.env = awsEnv(f.gate.entrance("server"))
	return f
}

// write changes the tables.
func (f *fleet) write(script string) {
	f.local.run("sandbox", "-c", script)
	f.local.copySandbox(f.bucket, f.name+"/warehouse")
}

// attach makes a database of the sandbox a schema, for the fleet and for the local user.
func (f *fleet) attach(database string) {
	f.local.copySandbox(f.bucket, f.name+"/warehouse")
	f.local.sql("CREATE EXTERNAL SCHEMA " + database + " FROM ICEBERG CATALOG 'sandbox' DATABASE '" + database + "'")
	f.sql("CREATE EXTERNAL SCHEMA " + database + " FROM ICEBERG CATALOG 'files' DATABASE '" + database + "'" +
		" PROPERTIES ('type' = 'hadoop', 'warehouse' = 's3://data/" + f.name + "/warehouse')")
}

func (f *fleet) flags(more []string) []string {
	return append([]string{
		"--temporal", f.temporal.addr, "--task-queue", f.name, "--exchange", "s3://data/" + f.name + "/exchange", "--log-format", "json",
	}, more...)
}

func (f *fleet) serve(flags ...string) {
	f.server = f.startServer(f.flags(flags)...)
	f.conn = connectPgx(f.t, f.server, "")
}

func (f *fleet) startWorker(name, program string, flags ...string) {
	cmd := exec.Command(program, slices.Concat([]string{"worker", "--threads", "1", "--scratch", f.scratch}, f.flags(flags))...)
	cmd.Dir, cmd.Env = f.t.TempDir(), append(os.Environ(), awsEnv(f.gate.entrance(name))...)
	f.workers[name] = running{cmd: cmd, exited: serve(f.t, cmd, os.Kill, func() error {
		if len(f.logged(cmd, "worker ready")) == 0 {
			return errors.New("it has not said so")
		}
		return nil
	})}
}

// end sends a process a signal, and returns how it ended.
func (f *fleet) end(process running, signal syscall.Signal) string {
	require.NoError(f.t, process.cmd.Process.Signal(signal))
	eventually(f.t, "the end of the process", func() bool { return closed(process.exited) })
	return process.cmd.ProcessState.String()
}

// logLine is a line of the log of a server or a worker.
type logLine struct {
	Msg, Workflow, Status string
	Round, Share, Attempt int
}

// logged returns the lines of a process's log that have a message.
func (f *fleet) logged(cmd *exec.Cmd, message string) (lines []logLine) {
	for text := range strings.Lines(logOf(f.t, cmd)) {
		var line logLine
		if strings.Contains(text, message) && json.Unmarshal([]byte(text), &line) == nil && line.Msg == message {
			lines = append(lines, line)
		}
	}
	return lines
}

// last waits for a message, and returns its latest line.
func (f *fleet) last(process running, message string) logLine {
	var lines []logLine
	eventually(f.t, message, func() bool {
		lines = f.logged(process.cmd, message)
		return len(lines) > 0
	})
	return lines[len(lines)-1]
}

// begin sends a statement on a connection of its own. The function waits for the answer.
func (f *fleet) begin(statement string) (*pgx.Conn, func() error) {
	conn, answer := connectPgx(f.t, f.server, ""), make(chan error, 1)
	go func() { answer <- conn.PgConn().Exec(f.t.Context(), statement).Close() }()
	return conn, func() error {
		eventually(f.t, "the statement's end", func() bool { return len(answer) > 0 })
		return <-answer
	}
}

func (f *fleet) ask(statement string) []string {
	f.t.Helper()
	return textRows(f.t, f.conn, statement)
}

// textRows returns the rows of a statement, sorted, each with bars between its values.
func textRows(t *testing.T, conn *pgx.Conn, statement string) (rows []string) {
	t.Helper()
	results, err := conn.PgConn().Exec(t.Context(), statement).ReadAll()
	require.NoError(t, err, statement)
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			if values[i] = string(value); value == nil {
				values[i] = "NULL"
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	slices.Sort(rows)
	return rows
}

// latest returns columns of each view's latest refresh, without repeats.
func (f *fleet) latest(columns string) []string {
	f.t.Helper()
	return slices.Compact(f.ask("SELECT " + columns + " FROM sys_mv_refresh_history QUALIFY ROW_NUMBER() OVER (PARTITION BY mv_name ORDER BY end_time DESC) = 1"))
}

func (f *fleet) exchanged() []string { return f.bucket.keys(f.name + "/exchange") }

func (f *fleet) awaitEmptyExchange() {
	eventually(f.t, "an empty exchange", func() bool { return len(f.exchanged()) == 0 })
}

// eventually waits for a condition that is too costly to check as often as [await] does.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(25 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// These pick requests for a trap.

func readsTable(who string, r *http.Request) bool {
	return who != "server" && strings.HasSuffix(r.URL.Path, ".parquet")
}

func writesParcel(_ string, r *http.Request) bool {
	return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".parcel")
}

func fetchesResults(who string, r *http.Request) bool {
	return who == "server" && r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".parcel")
}
