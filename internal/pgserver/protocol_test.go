package pgserver

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/engine"
)

const ordered = "SELECT n FROM five ORDER BY n"

var (
	synchronize = &pgproto3.Sync{}
	bind        = &pgproto3.Bind{}
	execute     = &pgproto3.Execute{}
)

func parse(sql string) *pgproto3.Parse { return &pgproto3.Parse{Query: sql} }

func TestSimpleProtocol(t *testing.T) {
	c := serve(t, Config{}).open()
	c.expect("RowDescription, [1], [2], SELECT 2, RowDescription, SELECT 0, ready I", query(ordered+" LIMIT 2; SELECT 1 WHERE false"))
	c.expect("EmptyQueryResponse, ready I", query(" ; -- nothing"))
	c.expect("RowDescription, [1], SELECT 1, ERROR 42P01, ready I", query("SELECT 1; SELECT * FROM missing; SELECT 2"))
	c.expect("SET, application_name=x, ready I", query("SET application_name = 'x'"))
	c.expect("WARNING, COMMIT, ready I", query("COMMIT"))
	c.send(query("CREATE MATERIALIZED VIEW noisy AS SELECT random() AS r FROM s.t; DROP MATERIALIZED VIEW noisy"))
	require.Regexp(t, "^((NOTICE|WARNING), )+CREATE MATERIALIZED VIEW, DROP MATERIALIZED VIEW, ready I$", c.answer())
	c.expect("BEGIN, ERROR 42P01, ready E", query("BEGIN; SELECT * FROM missing"))
	c.expect("ERROR 25P02, ready E", query("SELECT 1"))
	c.expect("ROLLBACK, ready I", query("COMMIT"))
	c.expect("ERROR 22021, ready I", query("SELECT '\xff'"))
	c.expect("ERROR 0A000, ready I", query("COPY five FROM STDIN"), &pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{})
	c.expect("ERROR 0A000, ready I", &pgproto3.FunctionCall{Function: 1})
	c.expect("closed", &pgproto3.Terminate{})
}

func TestPositionCountsCharacters(t *testing.T) {
	conn := serve(t, Config{}).connect("")
	_, err := conn.Exec(t.Context(), "SELECT 'é'; SELECT * FROM fivee")
	e := refusal(t, "42P01", err)
	require.EqualValues(t, 27, e.Position)
	require.Contains(t, e.Hint, "five")
}

func TestStatements(t *testing.T) {
	c := serve(t, Config{}).open()
	above := &pgproto3.Parse{Name: "above", Query: "SELECT n FROM five WHERE n > $1 AND n < $2 ORDER BY n", ParameterOIDs: []uint32{21}}
	c.expect("ParseComplete, parameters [21 23], RowDescription, ready I", above, &pgproto3.Describe{ObjectType: 'S', Name: "above"}, synchronize)
	c.expect("ERROR 42P05, ready I", above, synchronize)
	with := func(formats []int16, args ...[]byte) *pgproto3.Bind {
		return &pgproto3.Bind{PreparedStatement: "above", ParameterFormatCodes: formats, Parameters: args}
	}
	c.expect("BindComplete, RowDescription, [4], SELECT 1, ready I",
		with([]int16{1, 0}, []byte{0, 3}, []byte("5")), &pgproto3.Describe{ObjectType: 'P'}, execute, synchronize)
	c.expect("BindComplete, SELECT 0, ready I", with(nil, nil, nil), execute, synchronize)
	c.expect("ERROR 08P01, ready I", with(nil, nil), execute, synchronize)
	c.expect("ERROR 08P01, ready I", with([]int16{0, 0, 0}, nil, nil), synchronize)
	c.expect("ERROR 22023, ready I", with([]int16{2}, nil, nil), synchronize)
	c.expect("ERROR 22P03, ready I", with([]int16{1}, []byte{3}, nil), synchronize)
	c.expect("CloseComplete, CloseComplete, ERROR 26000, ready I",
		&pgproto3.Close{ObjectType: 'S', Name: "above"}, &pgproto3.Close{ObjectType: 'P', Name: "missing"}, with(nil, nil, nil), synchronize)
	c.expect("ParseComplete, ready I", above, synchronize)
	c.expect("DEALLOCATE, ERROR 26000, ready I", query("DEALLOCATE above; DEALLOCATE above"))

	c.expect("ParseComplete, BindComplete, NoData, EmptyQueryResponse, ready I", parse(""), bind, &pgproto3.Describe{ObjectType: 'P'}, execute, synchronize)
	c.expect("ERROR 42601, ready I", parse("SELECT 1; SELECT 2"), bind, execute, synchronize)
	c.expect("ParseComplete, BindComplete, SET, ERROR 55000, ready I", parse("SET extra_float_digits = 3"), bind, execute, execute, synchronize)
}

func TestPipelining(t *testing.T) {
	c := serve(t, Config{}).open()
	c.send(parse("SELECT 1"), &pgproto3.Flush{})
	require.Equal(t, "ParseComplete", c.next())
	c.expect("BindComplete, [1], SELECT 1, ERROR 42P01, ready I",
		bind, execute, parse("SELECT * FROM missing"), bind, execute, query("SELECT 2"), synchronize,
		parse("SELECT 3"), bind, execute, synchronize)
	c.expect("ParseComplete, BindComplete, [3], SELECT 1, ready I")
}

func TestPortals(t *testing.T) {
	c := serve(t, Config{}).open()
	open := func(name string) *pgproto3.Bind {
		return &pgproto3.Bind{DestinationPortal: name, PreparedStatement: "all"}
	}
	fetch := func(name string, rows uint32) *pgproto3.Execute {
		return &pgproto3.Execute{Portal: name, MaxRows: rows}
	}
	c.expect("ParseComplete, BindComplete, [1], PortalSuspended, ready I", &pgproto3.Parse{Name: "all", Query: ordered}, open("a"), fetch("a", 1), synchronize)
	c.expect("ERROR 34000, ready I", fetch("a", 1), synchronize)

	c.expect("BEGIN, ready T", query("BEGIN"))
	c.expect("BindComplete, BindComplete, [1], [2], PortalSuspended, [1], PortalSuspended, ready T", open("a"), open("b"), fetch("a", 2), fetch("b", 1), synchronize)
	c.expect("RowDescription, [9], SELECT 1, ready T", query("SELECT 9"))
	c.expect("[3], [4], [5], SELECT 3, SELECT 0, [2], PortalSuspended, ready T", fetch("a", 4), fetch("a", 0), fetch("b", 1), synchronize)
	c.expect("COMMIT, BEGIN, ready T", query("COMMIT; BEGIN"))
	c.expect("ERROR 34000, ready E", fetch("b", 1), synchronize)

	c.expect("ROLLBACK, BEGIN, ready T", query("ROLLBACK; BEGIN"))
	c.expect("BindComplete, [1], PortalSuspended, ERROR 42P03, ready E", open("a"), fetch("a", 1), open("a"), synchronize)
	c.expect("ERROR 25P02, ready E", fetch("a", 1), synchronize)
	c.expect("ParseComplete, BindComplete, ROLLBACK, ERROR 34000, ready I", parse("ROLLBACK"), bind, execute, fetch("a", 1), synchronize)

	for i := range maxPortals + 1 {
		c.Send(open(fmt.Sprint("p", i)))
	}
	c.expect(strings.Repeat("BindComplete, ", maxPortals)+"ERROR 54000, ready I", synchronize)
}

func TestCursor(t *testing.T) {
	c := serve(t, Config{}).open()
	c.expect("BEGIN, DECLARE CURSOR, ready T", query("BEGIN; DECLARE c CURSOR FOR "+ordered))
	c.expect("RowDescription, ready T", &pgproto3.Describe{ObjectType: 'P', Name: "c"}, synchronize)
	c.expect("MOVE 1, RowDescription, [2], [3], FETCH 2, ready T", query("MOVE 1 FROM c; FETCH 2 FROM c"))
	c.expect("ERROR 34000, ready E", &pgproto3.Describe{ObjectType: 'P', Name: "other"}, synchronize)
}

func TestPortalAcrossBatches(t *testing.T) {
	c := serve(t, Config{}).open()
	c.send(parse("SELECT * FROM range(5000) ORDER BY 1"), bind)
	for range 4 {
		c.Send(&pgproto3.Execute{MaxRows: 1500})
	}
	want := []string{"ParseComplete", "BindComplete"}
	for i := range 5000 {
		if want = append(want, fmt.Sprintf("[%d]", i)); i%1500 == 1499 {
			want = append(want, "PortalSuspended")
		}
	}
	c.expect(strings.Join(want, ", ")+", SELECT 500, ready I", synchronize)
}

func TestStatementsAreBounded(t *testing.T) {
	c := serve(t, Config{}).open()
	for i := range maxStatements + 1 {
		c.Send(&pgproto3.Parse{Name: fmt.Sprint("s", i)})
	}
	c.expect(strings.Repeat("ParseComplete, ", maxStatements)+"ERROR 54000, ready I", synchronize)
	c.expect("DEALLOCATE ALL, ready I", query("DEALLOCATE ALL"))

	const params = 1 << 15
	fitting := maxStatementBytes / (params * engine.ParamBytes)
	for i := range fitting + 1 {
		c.Send(&pgproto3.Parse{Name: fmt.Sprint("s", i), ParameterOIDs: make([]uint32, params)})
	}
	c.expect(strings.Repeat("ParseComplete, ", fitting)+"ERROR 54000, ready I", synchronize)
	c.expect("DEALLOCATE ALL, ready I", query("DEALLOCATE ALL"))
	c.expect("ParseComplete, ready I", &pgproto3.Parse{Name: "s0"}, synchronize)
}

func TestReplacedViewIsNotMisread(t *testing.T) {
	f := serve(t, Config{})
	c, admin := f.open(), f.connect("")
	run(t, admin, "CREATE MATERIALIZED VIEW changing AS SELECT n FROM s.t")
	c.expect("ParseComplete, ready I", parse("SELECT * FROM changing"), synchronize)
	run(t, admin, "DROP MATERIALIZED VIEW changing; CREATE MATERIALIZED VIEW changing AS SELECT n::float4 AS n FROM s.t")
	c.expect("BindComplete, ERROR 0A000, ready I", bind, execute, synchronize)
	run(t, admin, "DROP MATERIALIZED VIEW changing")
}

func TestLongMessage(t *testing.T) {
	c := serve(t, Config{Limits: engine.Limits{StatementBytes: 100}}).open()
	long := "SELECT 1" + strings.Repeat(" ", 1<<20)
	c.expect("ERROR 54000, ready I", query(long))
	c.expect("ERROR 54000, ready I", parse(long), bind, execute, synchronize)
	c.expect("RowDescription, [1], SELECT 1, ready I", query("SELECT 1"))
}

var malformed = map[string]string{
	"?\x00\x00\x00\x04":  "FATAL 08P01, closed",
	"p\x00\x00\x00\x04":  "FATAL 08P01, closed",
	"Q\x00\x00\x00\x03":  "FATAL 08P01, closed",
	"Q\xff\xff\xff\xff":  "FATAL 08P01, closed",
	"Q\x00\x00\x00\x05x": "ERROR 08P01, ready I",
	"B\x00\x00\x00\x08\x00\x00\xff\xffS\x00\x00\x00\x04": "ERROR 08P01, ready I",
	"D\x00\x00\x00\x06?\x00S\x00\x00\x00\x04":            "ERROR 08P01, ready I",
	"C\x00\x00\x00\x06?\x00S\x00\x00\x00\x04":            "ERROR 08P01, ready I",
	"S\x00\x00\x00\x05x":                                 "ERROR 08P01, ready I",
}

func TestMalformedMessages(t *testing.T) {
	f := serve(t, Config{})
	for raw, want := range malformed {
		c := f.open()
		c.write(raw)
		require.Equal(t, want, c.answer(), "%q", raw)
	}
}
