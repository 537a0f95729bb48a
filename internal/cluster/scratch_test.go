package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestScratchOfDeadWorkersIsRemoved(t *testing.T) {
	parent := t.TempDir()
	live, removeLive, err := Scratch(parent)
	require.NoError(t, err)
	dead, stranger := filepath.Join(parent, scratchPrefix+"dead"), filepath.Join(parent, scratchPrefix+"logs")
	require.NoError(t, os.CopyFS(dead, os.DirFS(filepath.Dir(live))))
	require.NoError(t, os.Mkdir(stranger, 0o700))

	_, remove, err := Scratch(parent)
	require.NoError(t, err)
	require.DirExists(t, live)
	require.DirExists(t, stranger)
	require.NoDirExists(t, dead)

	require.NoError(t, remove())
	require.NoError(t, removeLive())
	left, err := os.ReadDir(parent)
	require.NoError(t, err)
	require.Len(t, left, 1)
}
