// Package inert makes text from anywhere safe to show on a terminal. It escapes the
// characters that would move the cursor, command the terminal or reorder its text.
package inert

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text returns s with escapes such as \n and \x1b.
func Text(s string) string {
	return escape(s, isActive, func(char string, _ rune) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) })
}

// Lines is [Text], but keeps line breaks and turns tabs into spaces.
func Lines(s string) string {
	lines := strings.Split(layout.Replace(s), "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return strings.Join(lines, "\n")
}

var layout = strings.NewReplacer("\r\n", "\n", "\t", "    ")

// JSON returns JSON text that means the same as s. It escapes what JSON's own rules let
// through, all of which can stand only in a string.
func JSON(s string) string {
	return escape(s, func(r rune) bool { return r > ' ' && isActive(r) }, func(_ string, r rune) string { return fmt.Sprintf(`\u%04x`, r) })
}

// escape respells the chosen characters, and the bytes that are not UTF-8.
func escape(s string, chosen func(rune) bool, spell func(char string, r rune) string) string {
	if !strings.ContainsFunc(s, chosen) && utf8.ValidString(s) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if chosen(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(spell(s[:size], r))
		} else {
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

func isActive(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
