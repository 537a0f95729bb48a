// Package fuzztest holds what fuzz targets ask of every decoder.
package fuzztest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/alloctest"
	"github.com/mvd/mvd/internal/fault"
)

// A decoder may allocate its buffers, and so much more for each byte of its input.
const (
	baseBytes    = 64 << 20
	bytesPerByte = 4 << 10
)

// Decode runs decode, which reads size bytes, and returns its error. The test fails if
// that has no code or is a recovered panic, or if decode allocates out of proportion.
// The fuzzing engine itself catches panics and hangs.
func Decode(t testing.TB, size int, decode func() error) (err error) {
	t.Helper()
	alloctest.Within(t, baseBytes+bytesPerByte*size, func() { err = decode() })
	if err != nil {
		require.NotContains(t, []fault.Code{"", fault.Internal}, fault.CodeOf(err), fault.Render(err))
	}
	return err
}
