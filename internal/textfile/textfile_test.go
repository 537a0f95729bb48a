package textfile

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestTextAsEditorsSaveIt(t *testing.T) {
	const clean = "-----BEGIN CLÉ-----\nAQID\n-----END CLÉ-----\n"
	path := filepath.Join(t.TempDir(), "a 100% #1?.pem")
	for _, code := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			typed := strings.ReplaceAll(clean, "\n", end)
			saved, err := code.NewEncoder().Bytes([]byte(typed))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, saved, 0o600))

			text, err := Read(path)
			require.NoError(t, err)
			require.Equal(t, typed, string(text))
			require.NoError(t, Check(path, text))

			line, err := FirstLine(bytes.NewReader(saved))
			require.NoError(t, err)
			require.Equal(t, "-----BEGIN CLÉ-----", line)

			text, err = ReadPEM(path)
			require.NoError(t, err)
			block, _ := pem.Decode(text)
			require.NotNil(t, block)
			require.Equal(t, []byte{1, 2, 3}, block.Bytes)

			for _, bad := range []string{"caf\xe9", "a\x00b\x00"} {
				require.EqualError(t, Check("f", []byte(typed+bad)), "f, line 4: the text is not UTF-8")
			}
		}
	}
}

func TestBrokenUTF16IsRefused(t *testing.T) {
	for _, raw := range []string{"\xff\xfea\x00b", "\xff\xfe\x00\xd8a\x00", "\xfe\xff\xdc\x00"} {
		_, err := Decode([]byte(raw))
		require.ErrorContains(t, err, "cut short or damaged", "%q", raw)
	}
	text, err := Decode([]byte("\xff\xfe\xfd\xff"))
	require.NoError(t, err)
	require.Equal(t, "\ufffd", string(text))
}

func TestLookalike(t *testing.T) {
	require.Empty(t, Lookalike([]byte("a: 'é'")))
	require.Contains(t, Lookalike([]byte("a: 1\r\nb:\u00a02")), "Line 2 has a non-breaking")
	require.Contains(t, Lookalike([]byte("a: “b”")), "Line 1 has a curly quote")
}
