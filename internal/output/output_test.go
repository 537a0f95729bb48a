package output

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/vector"
)

// write returns the rows of a SELECT in a format.
func write(t *testing.T, format Format, sql string) string {
	db, err := duck.Open(duck.Config{Threads: 1})
	require.NoError(t, err)
	defer db.Close()
	conn, err := db.Connect()
	require.NoError(t, err)
	defer conn.Close()
	r, err := conn.Query(t.Context(), sql)
	require.NoError(t, err)
	defer r.Close()
	var out bytes.Buffer
	require.NoError(t, Write(&out, Style{Format: format}, result.Stream(r.Fields, r.Next)))
	return out.String()
}

func TestTable(t *testing.T) {
	require.Equal(t, strings.Join([]string{
		` a\tb        |    n | z`,
		`-------------+------+------`,
		` 日本        |    1 | NULL`,
		` \x1b[2J\r\n | NULL | x`,
		` \u202e      |  100 | y`,
		`(3 rows)`, ``,
	}, "\n"), write(t, Table, "FROM (VALUES ('日本', 1, NULL), ('\x1b[2J\r\n', NULL, 'x'), (chr(8238), 100, 'y')) t(\"a\tb\", n, z)"))
	require.Equal(t, " a\n---\n(0 rows)\n", write(t, Table, "SELECT 1 AS a WHERE false"))

	long := write(t, Table, "FROM range(10001)")
	require.Equal(t, 10001+3, strings.Count(long, "\n"))
	require.True(t, strings.HasSuffix(long, "10000\n(10001 rows)\n"))
}

func TestCSV(t *testing.T) {
	text := write(t, CSV, `SELECT NULL::int AS "a,b", '' AS b, 'say "x",' || chr(10) AS c, 1.50 AS d`)
	require.Equal(t, "\"a,b\",b,c,d\n,\"\",\"say \"\"x\"\",\n\",1.50\n", text)
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	require.Equal(t, []string{"", "", "say \"x\",\n", "1.50"}, records[1])
}

func TestCSVText(t *testing.T) {
	for text, want := range map[string][2]string{ // exact, and with formulas escaped
		"a-b": {"a-b"}, "": {`""`}, "a\rb": {"\"a\rb\""}, "a ": {`"a "`}, `\.`: {`"\."`}, "a;b": {`"a;b"`}, "\ufeffa": {"\"\ufeffa\""},
		"=1": {"=1", "'=1"}, "+1": {"+1", "'+1"}, "-1": {"-1", "'-1"}, "@a": {"@a", "'@a"}, "＝1": {"＝1", "'＝1"}, " =1": {`" =1"`, "' =1"},
		"\ta": {"\"\ta\"", "\"'\ta\""}, "\ra": {"\"\ra\"", "\"'\ra\""}, "\na": {"\"\na\"", "\"'\na\""}, `=1",=2`: {`"=1"",=2"`, `"'=1"",=2"`},
	} {
		for escape, field := range map[bool]string{false: want[0], true: cmp.Or(want[1], want[0])} {
			var out bytes.Buffer
			require.NoError(t, Write(&out, Style{Format: CSV, EscapeFormulas: escape}, result.Lines("", text, []string{text})))
			require.Equal(t, field+"\n"+field+"\n", out.String(), "as a header and as a value")
		}
	}
	require.Equal(t, "a\n\n\"\"\n", write(t, CSV, "FROM (VALUES (NULL), ('')) t(a)"))
}

func TestJSON(t *testing.T) {
	for value, want := range map[string]string{
		"[12345678901234567890123456.789]":          "[12345678901234567890123456.789]",
		"[-0.5::decimal(2,2), 0.25::decimal(2,2)]":  "[-0.50,0.25]",
		"[1e100, 'nan'::double, '-inf'::double]":    `[1e+100,"NaN","-Infinity"]`,
		"TIMESTAMP '2026-01-02 03:04:05'":           `"2026-01-02T03:04:05"`,
		"TIMESTAMPTZ '2026-01-02 03:04:05.120+01'":  `"2026-01-02T02:04:05.12Z"`,
		"TIMESTAMP_NS '1969-12-31 23:59:59.000001'": `"1969-12-31T23:59:59.000001"`,
		"[DATE '0002-01-01 (BC)', 'infinity']":      `["-0001-01-01","infinity"]`,
		"TIME '03:04:05'":                           `"03:04:05"`,
		`'<"\' || chr(27)`:                          `"<\"\\\u001b"`,
		`'\xFF'::blob`:                              `"/w=="`,
		"{'b': MAP {1: true}, 'a': [[], NULL]}":     `{"b":{"1":true},"a":[[],null]}`,
	} {
		got := write(t, JSON, "SELECT "+value+" AS x")
		require.Equal(t, `{"x":`+want+"}\n", got, value)
		require.True(t, json.Valid([]byte(got)), got)
	}
	require.Equal(t, `{"a":1,"a_2":2,"a_1":3}`+"\n", write(t, JSON, "SELECT 1 AS a, 2 AS a, 3 AS a_1"))
}

func TestArrow(t *testing.T) {
	reader, err := ipc.NewReader(strings.NewReader(write(t, Arrow, `SELECT true b, 1::tinyint i8, 2::smallint i16, 3 i32, 4::bigint i64,
		-5::hugeint wide, 1.5::float f32, 2.5::double f64, -1.25 AS dec, 'é' s, 'a'::blob bin, DATE '2026-01-02' d, TIME '03:04:05' t,
		TIMESTAMPTZ '2026-01-02 03:04:05+00' tz, INTERVAL '1 month 2 days 3 microseconds' iv,
		'00000000-0000-0000-0000-000000000001'::uuid u, [{'m': MAP {'k': 1}}, NULL] nested, NULL::text missing`)))
	require.NoError(t, err)
	defer reader.Release()
	require.True(t, reader.Next())
	got, err := json.Marshal(reader.RecordBatch())
	require.NoError(t, err)
	require.JSONEq(t, `[{"b":true, "i8":1, "i16":2, "i32":3, "i64":4, "wide":"-5", "f32":1.5, "f64":2.5, "dec":"-1.25", "s":"é",
		"bin":"YQ==", "d":"2026-01-02", "t":"03:04:05", "tz":"2026-01-02T03:04:05Z", "iv":{"months":1,"days":2,"nanoseconds":3000},
		"u":"00000000-0000-0000-0000-000000000001", "nested":[{"m":[{"key":"k","value":1}]},null], "missing":null}]`, string(got))

	empty, err := ipc.NewReader(strings.NewReader(write(t, Arrow, "SELECT 1 AS a WHERE false")))
	require.NoError(t, err)
	defer empty.Release()
	require.Equal(t, "a", empty.Schema().Field(0).Name)
}

func TestVariantsShapesAndNanoseconds(t *testing.T) {
	const sql = `SELECT parse_json('{"b":[1.50],"a":null}') v, 'POINT (1 2)'::GEOMETRY g,
		'2026-01-02 03:04:05.000000006+00'::TIMESTAMPTZ_NS t, [parse_json('"x"'), NULL] l, NULL n`
	require.Contains(t, write(t, Table, sql), ` {"a":null,"b":[1.5]} | POINT (1 2) | 2026-01-02 03:04:05.000000006+00 | ['"x"', NULL] | NULL`)
	require.Equal(t, "v,g,t,l,n\n"+`"{""a"":null,""b"":[1.5]}",POINT (1 2),2026-01-02 03:04:05.000000006+00,"['""x""', NULL]",`+"\n", write(t, CSV, sql))
	require.Equal(t, `{"v":{"a":null,"b":[1.5]},"g":"POINT (1 2)","t":"2026-01-02T03:04:05.000000006Z","l":["x",null],"n":null}`+"\n", write(t, JSON, sql))

	reader, err := ipc.NewReader(strings.NewReader(write(t, Arrow, sql)))
	require.NoError(t, err)
	defer reader.Release()
	require.True(t, reader.Next())
	got, err := json.Marshal(reader.RecordBatch())
	require.NoError(t, err)
	require.JSONEq(t, `[{"v":{"a":null,"b":[1.5]}, "g":"AQEAAAAAAAAAAADwPwAAAAAAAABA", "t":"2026-01-02T03:04:05.000000006Z", "l":["x",null], "n":null}]`, string(got))
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestFailuresAreReported(t *testing.T) {
	for _, format := range []Format{Table, CSV, JSON, Arrow} {
		require.ErrorIs(t, Write(fullDisk{}, Style{Format: format}, result.Lines("", "a", []string{"x"})), errFull, format)

		var out bytes.Buffer
		failing := result.Stream([]vector.Field{{Name: "a"}}, func() (*vector.Batch, error) { return nil, errFull })
		require.ErrorIs(t, Write(&out, Style{Format: format}, failing), errFull)
		require.Empty(t, out.String(), "a header alone would pass for an empty result")
	}
}
