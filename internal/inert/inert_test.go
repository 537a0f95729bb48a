package inert

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

const hostile = "é\x1b[2J\u009b\r\b\x7f\u202e\u2066\u2028"

func TestTextAndLines(t *testing.T) {
	const escaped = `é\x1b[2J\u009b\r\b\x7f\u202e\u2066\u2028\x9b`
	require.Equal(t, escaped+`\t\r\n`+"\ufffd", Text(hostile+"\x9b\t\r\n\ufffd"))
	require.Equal(t, escaped+"    \n", Lines(hostile+"\x9b\t\r\n"))
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	encoded, err := json.Marshal(hostile + "\\\u009b")
	require.NoError(t, err)
	safe := JSON(string(encoded) + "\n")
	require.Equal(t, Lines(safe), safe)
	require.JSONEq(t, string(encoded), safe)
}
