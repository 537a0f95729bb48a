package sqlparse

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
)

func TestDecodeRefusesBadArguments(t *testing.T) {
	_, err := ParseQuery("SELECT decode(a, 1, , 2)")
	require.Equal(t, fault.Syntax, fault.CodeOf(err))
	_, err = ParseQuery("SELECT " + strings.Repeat("decode(", 30) + "a" + strings.Repeat(", 1, 2, 3, 4)", 30))
	require.ErrorContains(t, err, "too long")
}
