// Package testenv finds what some tests need beyond the checkout. A test that lacks
// it is skipped, or fails if $CI is true, so that no check is lost unnoticed.
package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Lacks ends a test that cannot run here, for the given cause.
func Lacks(t testing.TB, cause string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(cause)
	}
	t.Skip(cause)
}

// Tables returns the folder, beside the checkout, of the tables that other programs wrote.
func Tables(t testing.TB) string {
	t.Helper()
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for !exists(filepath.Join(root, "go.mod")) && root != filepath.Dir(root) {
		root = filepath.Dir(root)
	}
	dir := filepath.Join(root, "../shared/iceberg-tables")
	if !exists(dir) {
		Lacks(t, dir+" is absent")
	}
	return dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
