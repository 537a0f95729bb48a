package cluster

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/mvd/mvd/internal/fault"
)

// buildVersion is the same for two programs only if they were built from the same source:
// the module's version if that names a commit, or else a hash of the executable.
var buildVersion = sync.OnceValues(func() (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.HasSuffix(info.Main.Version, "+dirty") {
		return info.Main.Version, nil
	}
	sum, err := hashExecutable()
	if err != nil {
		return "", fault.New(fault.IO, "cannot tell the version of this development build: %w", err)
	}
	return fmt.Sprintf("devel-%016x", sum), nil
})

func hashExecutable() (uint64, error) {
	path, err := os.Executable()
	if err != nil {
		return 0, err
	}
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	hash := xxh3.New()
	_, err = io.Copy(hash, f)
	return hash.Sum64(), err
}
