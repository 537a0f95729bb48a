//go:build !duckdb_use_lib

package duck

// DuckDB parses JSON of any depth, and then walks it by recursion, which would overflow the
// stack and end the process. It has no setting for that, and its casts and many functions
// take JSON. But they all get it from yyjson_read_opts, so the linker sends their calls
// here first. If a later DuckDB renames that function, the link fails.

/*
#cgo LDFLAGS: -Wl,--wrap=_ZN13duckdb_yyjson16yyjson_read_optsEPcmjPKNS_10yyjson_alcEPNS_15yyjson_read_errE

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define READ_JSON(prefix) prefix##_ZN13duckdb_yyjson16yyjson_read_optsEPcmjPKNS_10yyjson_alcEPNS_15yyjson_read_errE

enum { max_depth = 1000, bad_structure = 7 };

typedef struct {
	uint32_t code;
	const char *message;
	size_t position;
} read_error;

void *READ_JSON(__real_)(char *, size_t, uint32_t, const void *, read_error *);

// too_deep_at returns the offset of the first bracket past max_depth, or 0.
static size_t too_deep_at(const char *text, size_t size) {
	ptrdiff_t depth = 0;
	bool quoted = false;
	for (size_t i = 0; i < size; i++) {
		char c = text[i];
		if (c == '"') {
			quoted = !quoted;
		} else if (quoted) {
			i += c == '\\';
		} else if (c == ']' || c == '}') {
			depth--;
		} else if ((c == '[' || c == '{') && ++depth > max_depth) {
			return i;
		}
	}
	return 0;
}

void *READ_JSON(__wrap_)(char *text, size_t size, uint32_t flags, const void *allocator, read_error *error) {
	size_t at = text && size > 2 * max_depth ? too_deep_at(text, size) : 0;
	if (at == 0) {
		return READ_JSON(__real_)(text, size, flags, allocator, error);
	}
	if (error) {
		*error = (read_error){bad_structure, "it is nested more than 1000 levels deep", at};
	}
	return NULL;
}
*/
import "C"
