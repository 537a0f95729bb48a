package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/mvd/mvd/internal/advise"
	"github.com/mvd/mvd/internal/inert"
	"github.com/mvd/mvd/internal/output"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/vector"
)

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return message.NewPrinter(language.English).Sprintf("%d %s", n, many)
}

func countedQueries(n int) string { return counted(int64(n), "query", "queries") }

// some lists the first few of the different items.
func some(items []string) string {
	const most = 5
	var distinct []string
	for _, item := range items {
		if item != "" && len(distinct) <= most && !slices.Contains(distinct, item) {
			distinct = append(distinct, item)
		}
	}
	if len(distinct) > most {
		distinct[most] = "..."
	}
	return strings.Join(distinct, ", ")
}

// inertLine makes text fit for a line of its own, such as a comment's.
func inertLine(text string) string { return inert.Text(strings.Join(strings.Fields(text), " ")) }

func shortened(sql string, most int) string {
	if runes := []rune(inertLine(sql)); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return inertLine(sql)
}

func brief(q advise.Query) string {
	return cmp.Or(inertLine(q.Place), "`"+shortened(q.SQL, 60)+"`")
}

func listed(q advise.Query) string {
	return cmp.Or(inertLine(q.Place), q.Took.Round(time.Millisecond).String()) + "  " + shortened(q.SQL, 160)
}

func runs(queries []advise.Query) (n int64) {
	for _, q := range queries {
		n += q.Runs
	}
	return n
}

// roughly keeps two digits of an estimate.
func roughly(n int64) int64 {
	unit := int64(1)
	for n/unit >= 100 {
		unit *= 10
	}
	return (n + unit/2) / unit * unit
}

func shareOfTime(advice *advise.Advice, share float64) string {
	if advice.Timed {
		return fmt.Sprintf("%.0f%% of the time", 100*share)
	}
	return fmt.Sprintf("%.0f%% of the estimated time", 100*share)
}

func adviceScript(advice *advise.Advice, verbose bool) string {
	var script strings.Builder
	for _, v := range advice.Views {
		covers := countedQueries(len(v.Queries))
		if n := runs(v.Queries); n != int64(len(v.Queries)) {
			covers += " (" + counted(n, "run", "runs") + ")"
		}
		fmt.Fprintf(&script, "-- Covers %s, %s. About %s, from %s.\n",
			covers, shareOfTime(advice, v.Share), counted(roughly(v.Rows), "row", "rows"), counted(v.TableRows, "row", "rows"))
		if !v.Incremental {
			script.WriteString("-- Each refresh recomputes it; EXPLAIN CREATE says why.\n")
		}
		for i := 0; verbose && i < len(v.Queries); i++ {
			script.WriteString("--   " + listed(v.Queries[i]) + "\n")
		}
		script.WriteString(v.Statement + ";\n\n")
	}
	return script.String()
}

// leftBecause is in the order of the summary.
var leftBecause = []struct {
	reason advise.Reason
	words  string
}{
	{advise.OverLimit, "would need more views: raise --limit"},
	{advise.TooRare, "would need a view that covers too little of the time"},
	{advise.TooLarge, "would need a view nearly as large as the table"},
	{advise.NoFit, "cannot be answered from a view"},
	{advise.Unusable, "would be answered by a view that cannot be used now"},
	{advise.Answered, "can be answered by a view already"},
	{advise.NoAggregate, "had no aggregate over base tables"},
}

func adviceSummary(advice *advise.Advice, verbose bool) string {
	lines := []string{"There is no view to propose."}
	if len(advice.Views) > 0 {
		var share float64
		covered := map[advise.Query]bool{}
		for _, v := range advice.Views {
			share += v.Share
			for _, q := range v.Queries {
				covered[q] = true
			}
		}
		lines[0] = message.NewPrinter(language.English).Sprintf("%s would cover %d of the %s that no view answers, and %s.",
			counted(int64(len(advice.Views)), "view", "views"), len(covered), countedQueries(advice.Wanting), shareOfTime(advice, share))
		if !advice.Timed {
			lines = append(lines, "A file has no times, so they are estimated from the tables' row counts.")
		}
	}
	for _, because := range leftBecause {
		var details, queries []string
		for _, left := range advice.Left {
			if left.Reason == because.reason {
				details, queries = append(details, inertLine(left.Detail)), append(queries, "    "+listed(left.Query))
			}
		}
		if len(queries) == 0 {
			continue
		}
		line := "  " + countedQueries(len(queries)) + " " + because.words
		if detail := some(details); detail != "" {
			line += " (" + detail + ")"
		}
		if lines = append(lines, line+"."); verbose {
			lines = append(lines, queries...)
		}
	}
	return strings.Join(lines, "\n")
}

func column(name string, kind vector.Kind) vector.Field {
	return vector.Field{Name: name, Type: vector.Of(kind)}
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// adviceRows has a row for each view. If they are to fit a screen, it leaves out the statements.
func adviceRows(advice *advise.Advice, narrow bool) *result.Rows {
	fields := []vector.Field{
		column("name", vector.String), column("queries", vector.BigInt), column("runs", vector.BigInt), column("share", vector.Double),
		column("timed", vector.Bool), column("estimated_rows", vector.BigInt), column("table_rows", vector.BigInt),
		column("incremental", vector.Bool), column("statement", vector.String),
	}
	b := vector.NewBatch(vector.Types(fields))
	for _, v := range advice.Views {
		b.Cols[0].AppendBytes([]byte(v.Name))
		b.Cols[1].AppendInt(int64(len(v.Queries)))
		b.Cols[2].AppendInt(runs(v.Queries))
		b.Cols[3].AppendFloat(math.Round(v.Share*1000) / 1000)
		b.Cols[4].AppendInt(bit(advice.Timed))
		b.Cols[5].AppendInt(roughly(v.Rows))
		b.Cols[6].AppendInt(v.TableRows)
		b.Cols[7].AppendInt(bit(v.Incremental))
		b.Cols[8].AppendBytes([]byte(v.Statement))
		b.Len++
	}
	if narrow {
		fields, b.Cols = fields[:8], b.Cols[:8]
	}
	return result.Of("SELECT", fields, b)
}

func (a *app) printLog(entries []advise.Entry) error {
	fields := []vector.Field{
		column("runs", vector.BigInt), column("total_seconds", vector.Double), column("last_run", vector.TimestampTZ),
		column("query", vector.String),
	}
	a.format = cmp.Or(a.format, output.Table)
	b := vector.NewBatch(vector.Types(fields))
	for _, e := range entries {
		if a.format == output.Table {
			e.SQL = shortened(e.SQL, 160)
		}
		b.Cols[0].AppendInt(e.Runs)
		b.Cols[1].AppendFloat(float64(e.Took.Microseconds()) / 1e6)
		b.Cols[2].AppendInt(e.Last.Truncate(time.Second).UnixMicro())
		b.Cols[3].AppendBytes([]byte(e.SQL))
		b.Len++
	}
	return a.write(result.Of("SELECT", fields, b))
}
