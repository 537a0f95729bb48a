package aggstate

import (
	"math/bits"

	"github.com/mvd/mvd/internal/simd"
	"github.com/mvd/mvd/internal/vector"
)

// narrowSums is the fast way to count rows and add up integers. A group's count
// and sums lie side by side in 64-bit words, and one loop updates them all:
// neighbouring rows often share a group, and each word must then wait for the row
// before, so the waits had better overlap. The words are carried into the wide
// totals before any could overflow.
type narrowSums struct {
	sums []*intSum
	args []int

	words []int64 // by group: the rows, then each sum
	load  uint64  // bounds the magnitude of every word
	nulls []int32
}

// maxLoadBits is the most bits that one batch may add to a word.
const maxLoadBits = 56

// add folds in a batch, unless its weights vary or its values are too large.
// counts is the wide row count of each group.
func (s *narrowSums) add(counts []int64, groups []int32, rows *vector.Batch) bool {
	if len(rows.Weights) > 0 {
		return false
	}
	weight, magnitude := rows.Weight, uint64(0)
	for _, arg := range s.args {
		magnitude |= simd.Magnitude(rows.Cols[arg].Ints)
	}
	loadBits := bits.Len64(magnitude) + bits.Len(uint(len(groups))) + bits.Len64(uint64(weight^weight>>63)+1)
	if loadBits > maxLoadBits {
		return false
	}
	if s.load >= 1<<62 {
		s.carry(counts)
	}
	s.load += 1 << loadBits
	stride := 1 + len(s.sums)
	s.words = resized(s.words, stride*len(counts))

	// The word before the later sums is not the count, so it gets nothing.
	for at, count := 0, weight; at == 0 || at < len(s.args); at, count = at+3, 0 {
		value := func(i int) []int64 { return rows.Cols[s.args[at+i]].Ints }
		switch words := s.words[at:]; len(s.args) - at {
		case 0:
			addCounts(words, groups, count)
		case 1:
			addOne(words, stride, groups, count, weight, value(0))
		case 2:
			addTwo(words, stride, groups, count, weight, value(0), value(1))
		default:
			addThree(words, stride, groups, count, weight, value(0), value(1), value(2))
		}
	}
	// A NULL added zero to its sum. Carrying will count it as a value, so take that back.
	s.nulls = vector.Grow(s.nulls, len(groups)+16)
	for i, sum := range s.sums {
		for _, row := range s.nulls[:simd.Positions(s.nulls, vector.Flags(rows.Cols[s.args[i]].Nulls))] {
			sum.totals[groups[row]].n -= weight
		}
	}
	return true
}

// carry moves the words to the wide totals.
func (s *narrowSums) carry(counts []int64) {
	stride := 1 + len(s.sums)
	for g := range len(s.words) / stride {
		words := s.words[g*stride:][:stride]
		counts[g] += words[0]
		for i, sum := range s.sums {
			t := &sum.totals[g]
			t.sum, t.n = t.sum.Add(vector.Widen(words[1+i])), t.n+words[0]
		}
	}
	s.words, s.load = s.words[:0], 0
}

func addCounts(words []int64, groups []int32, count int64) {
	for _, g := range groups {
		words[g] += count
	}
}

func addOne(words []int64, stride int, groups []int32, count, weight int64, a []int64) {
	a = a[:len(groups)]
	for i, g := range groups {
		at := int(g) * stride
		w := words[at : at+2 : at+2]
		w[0] += count
		w[1] += a[i] * weight
	}
}

func addTwo(words []int64, stride int, groups []int32, count, weight int64, a, b []int64) {
	a, b = a[:len(groups)], b[:len(groups)]
	for i, g := range groups {
		at := int(g) * stride
		w := words[at : at+3 : at+3]
		w[0] += count
		w[1] += a[i] * weight
		w[2] += b[i] * weight
	}
}

func addThree(words []int64, stride int, groups []int32, count, weight int64, a, b, c []int64) {
	a, b, c = a[:len(groups)], b[:len(groups)], c[:len(groups)]
	for i, g := range groups {
		at := int(g) * stride
		w := words[at : at+4 : at+4]
		w[0] += count
		w[1] += a[i] * weight
		w[2] += b[i] * weight
		w[3] += c[i] * weight
	}
}
