//go:build integration

package integration

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// gauge is something that a server holds. It is flat if its level rises by no
// more than slack from the middle third of a run to the last.
type gauge struct {
	name  string
	slack float64
	// slow ones take minutes to settle, so a short run does not judge them.
	slow bool
}

var soakGauges = []gauge{
	{"go_goroutines", 5, false},
	{"process_open_fds", 5, false},
	{"metric_series", 10, true},
	{"mappings", 40, true},
	{"process_resident_memory_bytes", 8 << 20, true},
	{"go_memstats_heap_alloc_bytes", 2 << 20, true},
	{"state_bytes", 256 << 10, true},
	{"state_files", 5, true},
}

// soakExtras are sampled too. The query log takes longer than a warm-up to fill,
// so each sample holds it to its bound instead.
var soakExtras = []string{"query_log_bytes", "process_cpu_seconds_total"}

// gauges samples a server and its state directory.
type gauges struct {
	t       *testing.T
	dir     string
	server  running
	start   time.Time
	columns []string
	out     *os.File
	samples []map[string]float64
}

func newGauges(t *testing.T, dir string, server running) *gauges {
	out, err := os.Create(cmp.Or(*soakSamples, filepath.Join(t.TempDir(), "samples.csv")))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, out.Close()) })
	g := &gauges{t: t, dir: dir, server: server, start: time.Now(), out: out, columns: []string{"seconds"}}
	for _, each := range soakGauges {
		g.columns = append(g.columns, each.name)
	}
	g.columns = append(g.columns, soakExtras...)
	_, err = fmt.Fprintln(out, strings.Join(g.columns, ","))
	require.NoError(t, err)
	return g
}

func (g *gauges) sample() {
	s := map[string]float64{"seconds": time.Since(g.start).Seconds(), "query_log_bytes": 0}
	status, metrics, err := askHTTP(g.t.Context(), g.server, "/metrics", "")
	require.NoError(g.t, err)
	require.Equal(g.t, http.StatusOK, status)
	for line := range strings.Lines(metrics) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if s["metric_series"]++; slices.Contains(g.columns, name) {
			s[name], err = strconv.ParseFloat(value, 64)
			require.NoError(g.t, err)
		}
	}
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", g.server.cmd.Process.Pid))
	require.NoError(g.t, err)
	s["mappings"] = float64(strings.Count(string(maps), "\n"))
	g.measureDirectory(s)

	var row []string
	for _, name := range g.columns {
		require.Contains(g.t, s, name)
		row = append(row, strconv.FormatFloat(s[name], 'f', 0, 64))
	}
	_, err = fmt.Fprintln(g.out, strings.Join(row, ","))
	require.NoError(g.t, err)
	g.samples = append(g.samples, s)
}

// measureDirectory passes over the lake, and over files that go while it looks.
func (g *gauges) measureDirectory(s map[string]float64) {
	require.NoError(g.t, filepath.WalkDir(g.dir, func(path string, entry fs.DirEntry, _ error) error {
		name := strings.TrimPrefix(path, g.dir+"/")
		info, err := entry.Info()
		switch {
		case name == "sandbox":
			return fs.SkipDir
		case err != nil:
		case name == "query-log/entries":
			s["query_log_bytes"] = float64(info.Size())
			require.LessOrEqual(g.t, info.Size(), int64(4<<20))
		case entry.IsDir():
			s["state_files"]++
		default:
			s["state_files"]++
			s["state_bytes"] += float64(info.Size())
		}
		return nil
	}))
}

// level is the lower quartile, which garbage and work under way do not raise.
func level(samples []map[string]float64, name string) float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, s[name])
	}
	slices.Sort(values)
	return values[len(values)/4]
}

// requireFlat takes the first third of the time for the warm-up.
func (g *gauges) requireFlat(slowToo bool) {
	after := func(thirds float64) int {
		end := g.samples[len(g.samples)-1]["seconds"]
		return slices.IndexFunc(g.samples, func(s map[string]float64) bool { return s["seconds"] >= end*thirds/3 })
	}
	for _, each := range soakGauges {
		middle, last := level(g.samples[after(1):max(after(2), after(1)+1)], each.name), level(g.samples[after(2):], each.name)
		g.t.Logf("%-30s %12.0f, then %12.0f", each.name, middle, last)
		if slowToo || !each.slow {
			assert.LessOrEqual(g.t, last-middle, each.slack, "%s grows", each.name)
		}
	}
	g.t.Logf("%d rounds in %s", len(g.samples), time.Since(g.start).Round(time.Second))
}
