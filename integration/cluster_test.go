//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
)

func TestCluster(t *testing.T) {
	s, temporal := startSeaweed(t), startTemporal(t)
	for _, c := range []struct {
		name string
		test func(*testing.T, *fleet)
	}{
		{"benchmark", testBenchmarkOnWorkers},
		{"cancel", testCancelOnWorkers},
		{"privacy", testTemporalLearnsNothing},
		{"version", testWorkerOfAnotherVersion},
		{"tls", testTemporalWithTLSAndKey},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.test(t, newFleet(t, c.name, s, temporal))
		})
	}
}

// benchmarkFleet has the benchmark's views, as has a server without workers.
type benchmarkFleet struct {
	*fleet
	views []string
	alone *pgx.Conn
}

// Three workers build and refresh the benchmark's views, while processes die around them.
func testBenchmarkOnWorkers(t *testing.T, f *fleet) {
	views := benchmarkViews(t)
	f.local.loadTPCDS(views)
	f.attach("tpcds")
	b := benchmarkFleet{fleet: f, alone: connectPgx(t, f.local.startServer(), "")}
	for _, name := range []string{"a", "b", "c"} {
		f.startWorker(name, binary)
	}
	var script string
	for _, view := range views {
		b.views, script = append(b.views, view.Name.Name), script+view.Text+";\n"
	}
	textRows(t, b.alone, script)
	b.surviveShutdown(script)
	b.requireSameRows()
	require.Equal(t, []string{"Success|Full|workers"}, f.latest("status, refresh_type, ran_on"), f.latest("mv_name, ran_on_detail"))
	for _, view := range []string{"store_return_delay", "web_net_revenue"} {
		require.Contains(t, strings.Join(f.ask("EXPLAIN REFRESH MATERIALIZED VIEW "+view), "\n"), "state: both sides by key", "it joins two large tables")
	}
	for name, worker := range f.workers {
		require.NotEmpty(t, f.logged(worker.cmd, "task done"), name)
	}

	b.change(changeFacts)
	b.surviveFailures()
	b.requireSameRows()

	require.Equal(t, "exit status 0", f.end(f.server, syscall.SIGTERM))
	f.serve(spreadAboveFew...)
	b.change(changeDimensions)
	require.Equal(t, []string{"2"}, b.refreshes(), "a statement that has committed is not picked up again")
	f.ask(b.refreshAll())
	require.Equal(t, []string{"Incremental|workers", "None|local"}, f.latest("refresh_type, ran_on"), f.latest("mv_name, ran_on_detail"))
	b.requireSameRows()

	b.change("INSERT INTO tpcds.store_sales SELECT * FROM tpcds.store_sales WHERE ss_ticket_number = 7")
	started := f.logged(f.server.cmd, "workflow started")
	f.ask(b.refreshAll())
	require.Equal(t, []string{"Incremental|local", "None|local"}, f.latest("refresh_type, ran_on"))
	require.Equal(t, started, f.logged(f.server.cmd, "workflow started"))
	b.requireSameRows()

	for _, worker := range f.workers {
		require.Equal(t, "exit status 0", f.end(worker, syscall.SIGTERM))
	}
	left, err := os.ReadDir(f.scratch)
	require.NoError(t, err)
	require.Empty(t, left, "the killed worker's scratch folder goes too")
	f.awaitEmptyExchange()
}

var spreadAboveFew = []string{"--spread-above", "100", "--shares", "4"}

// changeFacts inserts into and deletes from every fact table, by each way of deleting.
var changeFacts = func() string {
	var script strings.Builder
	for i, table := range []struct{ name, item string }{
		{"store_sales", "ss_item_sk"}, {"store_returns", "sr_item_sk"}, {"catalog_sales", "cs_item_sk"}, {"catalog_returns", "cr_item_sk"},
		{"web_sales", "ws_item_sk"}, {"web_returns", "wr_item_sk"}, {"inventory", "inv_item_sk"},
	} {
		fmt.Fprintf(&script, `ALTER TABLE tpcds.%[1]s SET TBLPROPERTIES ('write.delete.mode' = '%[3]s');
			INSERT INTO tpcds.%[1]s SELECT * FROM tpcds.%[1]s WHERE %[2]s %% 10 = 1;
			DELETE FROM tpcds.%[1]s WHERE %[2]s %% %[4]d = 2;`, table.name, table.item, []string{"merge-on-read", "copy-on-write"}[i%2], 7+i)
	}
	return script.String()
}()

const changeDimensions = `
	UPDATE tpcds.item SET i_category = 'Books', i_class = 'moved', i_brand = 'moved', i_manufact_id = 0 WHERE i_item_sk % 5 = 0;
	UPDATE tpcds.customer SET c_current_addr_sk = 1, c_last_name = 'Moved' WHERE c_customer_sk % 3 = 0;
	INSERT INTO tpcds.store_sales SELECT * FROM tpcds.store_sales WHERE ss_item_sk % 20 = 5`

func (b benchmarkFleet) refreshAll() string {
	return "REFRESH MATERIALIZED VIEW " + strings.Join(b.views, ", ")
}

// change writes to the tables, and refreshes only the views of the server without workers.
func (b benchmarkFleet) change(script string) {
	b.write(script)
	textRows(b.t, b.alone, b.refreshAll())
}

func (b benchmarkFleet) requireSameRows() {
	b.t.Helper()
	for _, view := range b.views {
		want := textRows(b.t, b.alone, "SELECT * FROM "+view)
		require.NotEmpty(b.t, want, view)
		require.Equal(b.t, want, b.ask("SELECT * FROM "+view), view)
	}
}

// refreshes returns how many refreshes views have on record, without repeats.
func (b benchmarkFleet) refreshes() []string {
	return b.ask("SELECT DISTINCT COUNT(*) FROM sys_mv_refresh_history GROUP BY mv_name")
}

// surviveFailures refreshes the views while one worker is killed as it reads, another
// freezes as it sends its results, and the server is killed and started again.
func (b benchmarkFleet) surviveFailures() {
	t := b.t
	// A worker does one task at a time, so after the first trap each catches another worker.
	reading := b.gate.hold(readsTable)
	ofAnother := func(who string, r *http.Request) bool {
		return who != reading.who && reading.who != "" && writesParcel(who, r)
	}
	late, slow, fetching := b.gate.hold(ofAnother), b.gate.hold(ofAnother), b.gate.hold(fetchesResults)
	_, answer := b.begin(b.refreshAll())
	killed, frozen, sound := b.workers[reading.wait("a worker that reads")], b.workers[late.wait("a parcel")], b.workers[slow.wait("another parcel")]
	lost := []logLine{b.last(killed, "task started"), b.last(frozen, "task started")}
	id := lost[0].Workflow
	run := b.temporal.execution(t, id).GetExecution().GetRunId()

	require.Equal(t, "signal: killed", b.end(killed, syscall.SIGKILL))
	delete(b.workers, reading.who)
	reading.drop()
	require.NoError(t, frozen.cmd.Process.Signal(syscall.SIGSTOP))
	require.Equal(t, "signal: killed", b.end(b.server, syscall.SIGKILL))
	require.Error(t, answer())

	b.serve(spreadAboveFew...)
	require.Equal(t, logLine{Msg: "workflow joined", Workflow: id, Status: "Running"}, b.last(b.server, "workflow joined"))
	slow.pass()

	// The server fetches results only once the last worker has done the others' tasks.
	fetching.wait("the end of the workflow")
	for _, task := range lost {
		task.Msg, task.Attempt = "task done", 2
		require.Contains(t, b.logged(sound.cmd, "task done"), task)
	}
	require.NoError(t, frozen.cmd.Process.Signal(syscall.SIGCONT))
	late.pass()
	require.Contains(t, b.exchanged(), strings.TrimPrefix(late.path, "/data/"))
	eventually(t, "the end of the late task", func() bool {
		ended := len(b.logged(frozen.cmd, "task done")) + len(b.logged(frozen.cmd, "task canceled"))
		return ended == len(b.logged(frozen.cmd, "task started"))
	})
	require.Equal(t, []string{"1"}, b.refreshes())
	fetching.pass()

	b.awaitEmptyExchange()
	require.Equal(t, []string{"2"}, b.refreshes())
	require.Equal(t, []string{"Success|Incremental|workers|" + id}, b.latest("status, refresh_type, ran_on, ran_on_detail"))
	require.Equal(t, run, b.temporal.execution(t, id).GetExecution().GetRunId())
	require.Empty(t, b.logged(b.server.cmd, "workflow started"))
	require.Contains(t, b.temporal.record(t, id), tokenOf(slow.path))
	require.NotContains(t, b.temporal.record(t, id), tokenOf(late.path))
	b.startWorker("d", binary)
}

// tokenOf returns what tells a parcel from those of other attempts at its task.
func tokenOf(parcel string) string {
	return strings.TrimSuffix(parcel[strings.LastIndex(parcel, "-")+1:], path.Ext(parcel))
}

// surviveShutdown builds the views with a workflow that ends while no server runs.
func (b benchmarkFleet) surviveShutdown(script string) {
	t := b.t
	b.serve(append([]string{"--shutdown-timeout", "100ms"}, spreadAboveFew...)...)
	sending := b.gate.hold(writesParcel)
	_, answer := b.begin(script)
	id := b.last(b.workers[sending.wait("a parcel")], "task started").Workflow
	require.Equal(t, "exit status 0", b.end(b.server, syscall.SIGTERM))
	require.Error(t, answer())
	sending.pass()
	b.awaitStatus(id, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)

	b.serve(spreadAboveFew...)
	require.Equal(t, logLine{Msg: "workflow joined", Workflow: id, Status: "Completed"}, b.last(b.server, "workflow joined"))
	b.awaitEmptyExchange()
	require.Empty(t, b.logged(b.server.cmd, "workflow started"))
	require.Equal(t, []string{"1"}, b.refreshes())
}

func (f *fleet) awaitStatus(id string, want enums.WorkflowExecutionStatus) {
	var got enums.WorkflowExecutionStatus
	eventually(f.t, "the end of the workflow", func() bool {
		got = f.temporal.execution(f.t, id).GetStatus()
		return got != enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	})
	require.Equal(f.t, want, got)
}

const (
	createVisits = `CREATE DATABASE clinic;
		CREATE TABLE clinic.visits (diagnosis string, charge int) TBLPROPERTIES ('write.target-file-rows' = '250');
		INSERT INTO clinic.visits SELECT ['influenza', 'measles'][i % 2 + 1], i FROM range(1000) r(i)`
	createCharges = "CREATE MATERIALIZED VIEW charges AS SELECT diagnosis, SUM(charge) FROM clinic.visits GROUP BY 1"
)

var (
	charges   = []string{"influenza|249500", "measles|250000"}
	spreadAll = []string{"--spread-above", "0"}
)

func (f *fleet) loadVisits() {
	f.write(createVisits)
	f.attach("clinic")
}

func testCancelOnWorkers(t *testing.T, f *fleet) {
	f.loadVisits()
	f.startWorker("a", binary)
	f.serve(spreadAll...)
	f.ask(createCharges)
	f.write("INSERT INTO clinic.visits VALUES ('mumps', 7)")

	sending := f.gate.hold(writesParcel)
	conn, answer := f.begin("REFRESH MATERIALIZED VIEW charges")
	id := f.last(f.workers[sending.wait("a parcel")], "task started").Workflow
	require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
	require.Equal(t, "57014", pgxState(answer()))
	f.awaitStatus(id, enums.WORKFLOW_EXECUTION_STATUS_CANCELED)
	require.Equal(t, id, f.last(f.workers["a"], "task canceled").Workflow)
	f.awaitEmptyExchange()

	// A parcel that arrives after its folder has gone is swept up, and the statement stays canceled.
	require.Equal(t, "exit status 0", f.end(f.server, syscall.SIGTERM))
	sending.pass()
	require.Len(t, f.exchanged(), 1)
	f.serve(spreadAll...)
	f.awaitEmptyExchange()
	require.Equal(t, charges, f.ask("SELECT * FROM charges"))

	f.ask("REFRESH MATERIALIZED VIEW charges")
	require.Equal(t, append(charges, "mumps|7"), f.ask("SELECT * FROM charges"))
	require.Equal(t, []string{"Incremental|workers|" + id}, f.latest("refresh_type, ran_on, ran_on_detail"))
	require.Len(t, f.logged(f.server.cmd, "workflow started"), 1)
}

// Temporal gets no key, SQL or row, not even in the error of a task.
func testTemporalLearnsNothing(t *testing.T, f *fleet) {
	f.loadVisits()
	f.startWorker("a", binary)
	f.serve(spreadAll...)

	fetching := f.gate.hold(fetchesResults)
	_, answer := f.begin(createCharges)
	fetching.wait("the end of the workflow")
	var exchanged strings.Builder
	for _, key := range f.exchanged() {
		exchanged.Write(f.bucket.get(key))
	}
	fetching.pass()
	require.NoError(t, answer())
	require.Contains(t, exchanged.String(), "measles")
	require.NotContains(t, exchanged.String(), secretKey)
	require.Contains(t, f.temporal.record(t, f.last(f.server, "workflow done").Workflow), tokenOf(fetching.path), "payloads can be searched")

	_, answer = f.begin("CREATE MATERIALIZED VIEW codes AS SELECT SUM(CAST(diagnosis AS int)) FROM clinic.visits WHERE charge % 2 = 1")
	require.ErrorContains(t, answer(), "measles")

	// The worker cannot see the table's files, so the server stands in.
	f.gate.hide(readsTable)
	f.ask("REFRESH MATERIALIZED VIEW charges FULL")
	require.Equal(t, charges, f.ask("SELECT * FROM charges"))
	require.Contains(t, logOf(t, f.workers["a"].cmd), "clinic/visits")

	workflows := f.logged(f.server.cmd, "workflow started")
	require.Len(t, workflows, 3)
	for _, line := range workflows {
		record := f.temporal.record(t, line.Workflow)
		for _, private := range []string{secretKey, accessKey, "SELECT", "clinic", "visits", "diagnosis", "charge", "influenza", "measles"} {
			require.NotContains(t, record, private)
		}
	}
	f.awaitEmptyExchange()
}

func testWorkerOfAnotherVersion(t *testing.T, f *fleet) {
	program, err := os.ReadFile(binary)
	require.NoError(t, err)
	other := filepath.Join(t.TempDir(), "mvd")
	// A process that is started meanwhile would inherit the open file, which could then not be run.
	syscall.ForkLock.RLock()
	err = os.WriteFile(other, append(program, 0), 0o700)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)

	f.loadVisits()
	f.startWorker("other", other)
	f.serve(spreadAll...)
	f.ask(createCharges)
	require.Equal(t, charges, f.ask("SELECT * FROM charges"))
	require.Regexp(t, `^local\|.*another version`, f.latest("ran_on, ran_on_detail")[0])
	require.Len(t, f.logged(f.workers["other"].cmd, "work refused"), 1)

	f.startWorker("same", binary)
	f.ask("REFRESH MATERIALIZED VIEW charges FULL")
	require.Equal(t, charges, f.ask("SELECT * FROM charges"))
	require.Equal(t, []string{"workers"}, f.latest("ran_on"))
	require.Empty(t, f.logged(f.workers["other"].cmd, "task started"))
	f.awaitEmptyExchange()
}

func testTemporalWithTLSAndKey(t *testing.T, f *fleet) {
	const key, wrongKey = "test-api-key", "test-wrong-key"
	addr, certificate := f.temporal.guard(t, key)
	f.temporal.addr = addr
	keyFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, []byte(key+"\n"), 0o600))
	f.loadVisits()

	refused := func(key, message string, flags ...string) {
		u := newUser(t)
		u.env = append([]string{"MVD_TEMPORAL_API_KEY=" + key}, f.env...)
		_, stderr, code := u.try(append([]string{"worker", "--scratch", f.scratch}, f.flags(flags)...)...)
		require.Equal(t, 1, code, stderr)
		require.Contains(t, stderr, message)
		require.NotContains(t, stderr, key)
	}
	refused(wrongKey, "the key is not known", "--temporal-ca", certificate)
	refused(key, "certificate")

	f.startWorker("a", binary, "--temporal-ca", certificate, "--temporal-api-key-file", keyFile)
	f.env = append(f.env, "MVD_TEMPORAL_API_KEY="+key)
	f.serve(append([]string{"--temporal-ca", certificate}, spreadAll...)...)
	f.ask(createCharges)
	require.Equal(t, charges, f.ask("SELECT * FROM charges"))
	require.Equal(t, []string{"workers"}, f.latest("ran_on"), f.latest("ran_on_detail"))
	require.NotContains(t, logOf(t, f.server.cmd)+logOf(t, f.workers["a"].cmd), key)
	f.keepsNo(key)
}
