package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/exec"
)

func TestClusterFlags(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for flag, message := range map[string]string{"--runs=3": "needs the temporal command", "--shares=3": "power of two", "--sweep": "only the build"} {
		_, err := parseFlags([]string{"--cache=unused", "--cluster", flag})
		require.ErrorContains(t, err, message)
	}
}

func TestClusterFigures(t *testing.T) {
	spread := execution{
		temporalCPUSeconds: 1,
		server:             outcome{CPUSeconds: 3, Scripts: []scriptTimes{{10, handover{Workflows: 1, PlanSeconds: 1, WorkflowSeconds: 6, FetchSeconds: 2}}}},
		workers: []outcome{
			{CPUSeconds: 6, Tasks: []taskCost{{exec.Task{Round: 1}, 2, 1, 30}, {exec.Task{}, 4, 3, 100}}},
			{CPUSeconds: 4, Tasks: []taskCost{{exec.Task{Share: 1}, 3, 3, 200}}},
		},
	}.build(twoWorkers.name)
	require.Equal(t, []roundCost{{2, 7, 4, 6, 300}, {1, 2, 2, 1, 30}}, spread.Rounds)
	require.Equal(t, int64(330), spread.ExchangeBytes)
	require.Equal(t, 1.0, spread.CommitSeconds)

	r := &clusterResult{Files: 5, ParquetBytes: 2e9}
	for _, seconds := range []float64{90, 18, 17} {
		r.add(clusterBuild{Name: oneWorker.name, Seconds: seconds}, verdict{})
	}
	r.add(clusterBuild{Name: local.name, Seconds: 5, ServerCPUSeconds: 10}, verdict{})
	r.add(spread, verdict{Verified: true})
	require.Equal(t, []float64{5, 18, 10}, each(r.Builds, func(b clusterBuild) float64 { return b.Seconds }))
	require.Equal(t, []float64{1.8, 1.4, 2, 5}, []float64{r.Speedup, r.CPURatio, r.CPUSecondsPerFile, r.CPUSecondsPerGB})

	var printed strings.Builder
	require.NoError(t, report{Cluster: r}.print(&printed))
	require.Contains(t, printed.String(), "one worker/two workers: 1.80")
}
