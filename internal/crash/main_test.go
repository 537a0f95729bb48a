package crash

import (
	"os"
	"testing"

	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

// childDir names the variable that makes the test binary a child, and gives it its state directory.
const childDir = "MVD_CRASH_CHILD"

func TestMain(m *testing.M) {
	s3test.Isolate()
	if dir := os.Getenv(childDir); dir != "" {
		obey(dir)
		return
	}
	os.Exit(m.Run())
}
