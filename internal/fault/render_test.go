package fault

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRender(t *testing.T) {
	source := "SELECT 1;\r\n\tSELECT '日本', nme\r\nFROM t"
	inner := New(UndefinedColumn, "no column \x1b[2J").At(source, strings.Index(source, "nme")).WithHint("Try name.")
	require.Equal(t, "view v: no column \\x1b[2J\n"+
		"  at line 2, column 15:\n"+
		"     SELECT '日本', nme\n"+
		"                    ^\n"+
		"Hint: Try name.", Render(fmt.Errorf("view v: %w", New(Syntax, "%w", inner))))
}

func TestRenderShortensLongLines(t *testing.T) {
	source := strings.Repeat("a", 5000) + "X" + strings.Repeat("b", 5000)
	lines := strings.Split(Render(New(Syntax, "bad").At(source, 5000)), "\n")
	require.Less(t, len(lines[2]), 140)
	require.Equal(t, strings.Index(lines[2], "X"), strings.Index(lines[3], "^"))
}

func TestCaretCountsEscapes(t *testing.T) {
	const source = "SELECT '\x1b\b\u202e', X"
	lines := strings.Split(Render(New(Syntax, "bad").At(source, len(source)-1)), "\n")
	require.Equal(t, `    SELECT '\x1b\b\u202e', X`, lines[2])
	require.Len(t, lines[3], len(lines[2]))
}

func TestSuggest(t *testing.T) {
	names := []string{"amount", "region", "regions", "id"}
	require.Equal(t, `Did you mean "amount"?`, Suggest("AMUONT", names))
	require.Equal(t, `Did you mean "region"?`, Suggest("regon", names))
	require.Empty(t, Suggest("price", names))
	require.Empty(t, Suggest("", names))
}
