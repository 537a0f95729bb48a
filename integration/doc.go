// Package integration tests the mvd binary against other people's programs.
//
// Its tests need the build tag "integration", a Python with PyIceberg named by
// $MVD_PYTHON, and SeaweedFS, moto, PostgreSQL and Temporal on the PATH.
// ".ci/run integration" sees to all of them.
package integration
