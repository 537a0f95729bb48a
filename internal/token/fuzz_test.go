package token

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
)

// FuzzScan holds that tokens cover their text, with only blanks and comments between
// them, that each reads the same alone, and that an error points into the text.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		"\ufeffSELECT a\u00a0é$1 -- x\r\n/* /* ; */ */b;\r", `'it''s' 'a\' "x""y" N'é' x'ff' B'01'`,
		`E'\'\x41\101\u00e9\U0001F600\t\q' $t$ $$'$t$ $$;$$`, "'a'\n  'b' 'c'", "1.5e-3 .5 1. 1_000 1e t.a $1 $name ? 0x1F",
		"a<-1 b::int c||-d e->>f g*/* */h 1--2 x:=[{1}] !=-+ @#&", "a “b” `c` \xe9 \x00", `"" E'\xff' E'\u12' /* '`, "\xff\xfeS\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		tokens, err := Scan(source)
		if err != nil {
			var e *fault.Error
			require.ErrorAs(t, err, &e)
			require.Equal(t, source, e.Source)
			require.Less(t, e.Offset, len(source))
			require.True(t, utf8.ValidString(fault.Render(err)))
			return
		}
		requireBlank := func(gap string) {
			found, err := Scan(gap)
			require.NoError(t, err)
			require.Empty(t, found, "%q lies between tokens", gap)
		}
		end := 0
		for _, token := range tokens {
			require.GreaterOrEqual(t, token.Pos, end)
			requireBlank(source[end:token.Pos])
			end = token.End()
			require.Equal(t, source[token.Pos:end], token.Text)
			require.True(t, utf8.ValidString(token.Value) && !strings.Contains(token.Value, "\x00"))

			spellings := []string{token.Text}
			switch token.Kind {
			case String:
				spellings = append(spellings, QuoteString(token.Value))
			case Quoted:
				spellings = append(spellings, QuoteName(token.Value))
			}
			for _, text := range spellings {
				alone, err := Scan(text)
				require.NoError(t, err)
				require.Equal(t, []Token{{Kind: token.Kind, Text: text, Value: token.Value}}, alone)
			}
		}
		requireBlank(source[end:])
	})
}
