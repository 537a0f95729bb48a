package histories

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// tally counts what the histories have shown.
type tally struct {
	histories, views, maintained int
	// incremental counts refreshes, and the proved ones ran without the untouched files.
	incremental, provedPlain, provedJoins, provedCompactions int
	// compared counts comparisons of maintained views, and changed those in which the right answer was a new one.
	compared, changed int
	optimizerFaults   int
	// exercised counts the latter by construct.
	exercised map[string]int
	// onWorkers counts spread refreshes by type.
	onWorkers map[string]int
	// recomputed holds the views that were not maintained, and refused the
	// SELECTs that DuckDB could not answer, by reason.
	recomputed, refused examples
}

type examples map[string]*example

type example struct {
	count    int
	shortest string
}

func newTally() *tally {
	return &tally{exercised: map[string]int{}, onWorkers: map[string]int{}, recomputed: examples{}, refused: examples{}}
}

func (e examples) add(reason string, v *view) {
	if e[reason] == nil {
		e[reason] = &example{shortest: v.String()}
	}
	if e[reason].count++; len(v.String()) < len(e[reason].shortest) {
		e[reason].shortest = v.String()
	}
}

func (e examples) total() (n int) {
	for _, x := range e {
		n += x.count
	}
	return n
}

func (e examples) String() string {
	var text strings.Builder
	for _, reason := range slices.Sorted(maps.Keys(e)) {
		fmt.Fprintf(&text, "\n%6d %s\n         %s", e[reason].count, reason, strings.ReplaceAll(e[reason].shortest, "\n", " "))
	}
	return text.String()
}

func (t *tally) create(v *view) {
	if t.views++; v.why == "" {
		t.maintained++
	} else {
		t.recomputed.add(strings.ReplaceAll(v.why, v.name, "v"), v)
	}
}

func (t *tally) refuse(v *view, err error) {
	reason, _, _ := strings.Cut(err.Error(), "\n")
	t.refused.add(reason[:min(len(reason), 60)], v)
}

func (t *tally) refresh(v *view, proved bool) {
	if t.incremental++; proved && v.joins {
		t.provedJoins++
	} else if proved {
		t.provedPlain++
	}
}

func (t *tally) compare(v *view, changed bool) {
	if v.why != "" {
		return
	}
	if t.compared++; changed {
		t.changed++
		for construct := range v.uses {
			t.exercised[construct]++
		}
	}
}

func (t *tally) String() string {
	return fmt.Sprintf("%d histories, %d views, %d of them maintained\n"+
		"%d incremental refreshes; without the untouched files %d of one table, %d with joins, and %d after compactions\n"+
		"%d comparisons, %d with a changed answer, %d more in which DuckDB's optimizer was wrong\n"+
		"on workers: %v\nchanged answers by construct: %v\nnot maintained: %d%s\nrefused by DuckDB: %d%s",
		t.histories, t.views, t.maintained, t.incremental, t.provedPlain, t.provedJoins, t.provedCompactions,
		t.compared, t.changed, t.optimizerFaults, t.onWorkers, t.exercised, t.recomputed.total(), t.recomputed, t.refused.total(), t.refused)
}
