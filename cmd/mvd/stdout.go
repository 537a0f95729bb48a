package main

import (
	"cmp"
	"io"
	"sync"
)

// watchedWriter remembers the first failure of standard output, so that it decides
// the exit code even where a library, such as that for help, ignores it.
type watchedWriter struct {
	io.Writer

	mu  sync.Mutex
	err error
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.Writer.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

func (w *watchedWriter) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}
