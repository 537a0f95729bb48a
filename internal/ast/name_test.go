package ast

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRenamedFoldsOnlyASCII(t *testing.T) {
	require.Equal(t, []string{"A", "a_1", "É", "é", "é_1"}, Renamed([]string{"A", "a", "É", "é", "é_1"}, nil))
}
