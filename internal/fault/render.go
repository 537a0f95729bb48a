package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/mvd/mvd/internal/inert"
)

// excerptReach is how many characters of a long line are shown on each side of the caret.
const excerptReach = 60

// Render returns err as a terminal shows it: the message, then the line it
// points at with a caret, then the hint. It ends without a line break.
func Render(err error) string {
	var place, hint string
	for e, ok := errors.AsType[*Error](err); ok; e, ok = errors.AsType[*Error](e.cause) {
		if place == "" && e.Source != "" {
			place = "\n" + excerpt(e.Source, e.Offset)
		}
		if hint == "" && e.Hint != "" {
			hint = "\nHint: " + e.Hint
		}
	}
	// Messages quote the user's data, which must not drive the terminal.
	return inert.Lines(err.Error() + place + hint)
}

// LineOf returns the number of the line that holds an offset of source, and where
// that line starts. A line ends with LF, CR or both.
func LineOf(source string, offset int) (line, start int) {
	before := source[:offset]
	ends := strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
	return ends + 1, strings.LastIndexAny(before, "\r\n") + 1
}

func excerpt(source string, offset int) string {
	line, start := LineOf(source, offset)
	tail := source[offset:]
	if end := strings.IndexAny(tail, "\r\n"); end >= 0 {
		tail = tail[:end]
	}
	flatten := strings.NewReplacer("\t", " ", "\ufeff", "")
	before, after := []rune(flatten.Replace(source[start:offset])), []rune(flatten.Replace(tail))
	column := len(before) + 1
	if len(before) > excerptReach {
		before = append([]rune("..."), before[len(before)-excerptReach:]...)
	}
	if len(after) > excerptReach {
		after = append(after[:excerptReach], []rune("...")...)
	}
	lead := inert.Text(string(before))
	return fmt.Sprintf("  at line %d, column %d:\n    %s%s\n    %s^",
		line, column, lead, inert.Text(string(after)), strings.Repeat(" ", runewidth.StringWidth(lead)))
}

// Suggest returns the sentence `Did you mean "x"?` for the candidate nearest to
// name, or "" if none is near enough to be a slip of the hand. Failing a near
// one, it offers a candidate that differs from name only in its qualifier.
func Suggest(name string, candidates []string) string {
	typed := []rune(strings.ToLower(name))
	best, bound := "", min((len(typed)+1)/3, 3)+1
	for _, candidate := range candidates {
		known := []rune(strings.ToLower(candidate))
		if max(len(typed)-len(known), len(known)-len(typed)) > bound {
			continue
		}
		if d := editDistance(typed, known); d < bound || (d == bound && candidate < best) {
			best, bound = candidate, d
		}
	}
	if best == "" {
		best = requalified(name, candidates)
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("Did you mean %q?", best)
}

// requalified returns the least candidate whose last dotted part is name's, or "".
func requalified(name string, candidates []string) (best string) {
	lastPart := func(s string) string { return s[strings.LastIndexByte(s, '.')+1:] }
	for _, candidate := range candidates {
		if strings.EqualFold(lastPart(candidate), lastPart(name)) && (best == "" || candidate < best) {
			best = candidate
		}
	}
	return best
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, last, row = last, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(last[j], row[j-1], last[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = min(row[j], last[j-1])
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
