package duck

/*
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

void mvd_scan_free(void *);
void mvd_call(void *, void *, void *);
bool mvd_cast(void *, uint64_t, void *, void *);

// The bindings link these parts of duckdb.h but do not wrap them.
void *duckdb_create_cast_function(void);
void duckdb_cast_function_set_source_type(void *, void *);
void duckdb_cast_function_set_target_type(void *, void *);
void duckdb_cast_function_set_function(void *, void *);
void duckdb_cast_function_set_extra_info(void *, void *, void *);
void *duckdb_cast_function_get_extra_info(void *);
int duckdb_cast_function_get_cast_mode(void *);
void duckdb_cast_function_set_error(void *, char *);
int duckdb_register_cast_function(void *, void *);
void duckdb_destroy_cast_function(void **);
*/
import "C"

import (
	"fmt"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/variant"
	"github.com/mvd/mvd/internal/vector"
)

// variantName is the alias of BLOB under which DuckDB holds canonical variants.
// Its own VARIANT would not keep them apart from SQL's NULL, nor compare them as
// maintained views do.
const variantName = "mvd_variant"

var (
	variantType = vector.Of(vector.Variant)
	textType    = vector.Of(vector.String)
)

// function lets DuckDB call one of expr's functions, so that a query and a
// maintained view cannot disagree about it.
type function struct {
	name   string
	params []vector.Type
	result vector.Type
}

// overload is a function as DuckDB calls it.
type overload struct {
	function
	// bind is set for one of [expr.HostedFunctions], whose arguments are all columns.
	bind func(args []expr.Expr) (expr.Expr, error)
}

// allOverloads goes by DuckDB's name.
func allOverloads() map[string][]overload {
	all := map[string][]overload{}
	for name, list := range functions {
		for _, f := range list {
			all[name] = append(all[name], overload{function: f})
		}
	}
	for _, h := range expr.HostedFunctions() {
		all[h.Name] = append(all[h.Name], overload{function{h.Name, h.Params, h.Result}, h.Bind})
	}
	return all
}

// Through the C interface a function's type cannot depend on an argument's
// value. So VARIANT_GET is a macro that turns the type's name into a NULL of
// that type. The NULL chooses between a function that gives a variant and one
// that gives the value's exact text, which is cast to the NULL's type.
const variantGetMacro = `CREATE MACRO %[1]s(v, path) AS mvd_%[1]s(v, path, 'variant', NULL::` + variantName + `),
	(v, path, type) AS cast_to_type(mvd_%[1]s(v, path, type, mvd_null_of(type)), mvd_null_of(type))`

var functionMacros = []string{
	// CREATE MACRO tries its body, where json_transform would refuse a parameter
	// for not being constant. This stands in for it meanwhile.
	`CREATE MACRO json_transform(text, structure) AS NULL::VARCHAR`,
	`CREATE MACRO mvd_null_of(type) AS json_transform('null', to_json(
		CASE lower(type) WHEN 'variant' THEN '` + variantName + `' WHEN 'timestamp_ntz' THEN 'timestamp' ELSE type END))`,
	fmt.Sprintf(variantGetMacro, "variant_get"),
	fmt.Sprintf(variantGetMacro, "try_variant_get"),
	`DROP MACRO memory.main.json_transform`,
}

func variantGetters(name string) []function {
	return []function{
		{name, []vector.Type{variantType, textType, textType, variantType}, variantType},
		{name, []vector.Type{variantType, textType, textType, expr.Any}, textType},
	}
}

// functions goes by DuckDB's name.
var functions = map[string][]function{
	"mvd_variant_get":     variantGetters("variant_get"),
	"mvd_try_variant_get": variantGetters("try_variant_get"),
	"parse_json":          {{"parse_json", []vector.Type{textType}, variantType}},
	"to_variant":          {{"to_variant", []vector.Type{expr.Any}, variantType}},
	"st_x":                {{"st_x", []vector.Type{vector.Of(vector.Geometry)}, vector.Of(vector.Double)}},
	"st_y":                {{"st_y", []vector.Type{vector.Of(vector.Geometry)}, vector.Of(vector.Double)}},
}

func parameterType(t vector.Type) capi.LogicalType {
	if t.Equal(expr.Any) {
		return capi.CreateLogicalType(capi.TypeAny)
	}
	return logicalType(t)
}

func registerFunctions(c *Conn) error {
	ok := registerVariant(c)
	for name, overloads := range allOverloads() {
		set := capi.CreateScalarFunctionSet(name)
		for _, overload := range overloads {
			f := capi.CreateScalarFunction()
			capi.ScalarFunctionSetName(f, name)
			types := []capi.LogicalType{logicalType(overload.result)}
			capi.ScalarFunctionSetReturnType(f, types[0])
			for _, t := range overload.params {
				types = append(types, parameterType(t))
				capi.ScalarFunctionAddParameter(f, types[len(types)-1])
			}
			capi.ScalarFunctionSetSpecialHandling(f)
			capi.ScalarFunctionSetExtraInfo(f, hold(&overload), C.mvd_scan_free)
			capi.ScalarFunctionSetFunction(f, C.mvd_call)
			ok = capi.AddScalarFunctionToSet(set, f) != capi.StateError && ok
			capi.DestroyScalarFunction(&f)
			destroyTypes(types)
		}
		ok = capi.RegisterScalarFunctionSet(c.conn, set) != capi.StateError && ok
		capi.DestroyScalarFunctionSet(&set)
	}
	if !ok {
		return fault.New(fault.Internal, "DuckDB refuses mvd's functions")
	}
	return nil
}

//export mvd_call
func mvd_call(p, input, output unsafe.Pointer) {
	info := capi.FunctionInfo{Ptr: p}
	f := held[overload](capi.ScalarFunctionGetExtraInfo(info))
	if err := f.call(capi.DataChunk{Ptr: input}, capi.Vector{Ptr: output}); err != nil {
		capi.ScalarFunctionSetError(info, carry(err))
	}
}

func (f *overload) call(input capi.DataChunk, output capi.Vector) (err error) {
	defer fault.Recover(&err)
	n := int(capi.DataChunkGetSize(input))
	if n == 0 {
		return nil
	}
	const typeArgument = 2 // of VARIANT_GET, and the last that is read
	var cols []*vector.Vector
	var args []expr.Expr
	bind, read := f.bind, len(f.params)
	if bind == nil {
		bind = func(args []expr.Expr) (expr.Expr, error) { return expr.Call(f.name, args...) }
		read = min(read, typeArgument+1)
	}
	for i := range read {
		src := capi.DataChunkGetVector(input, capi.IdxT(i))
		t, known := typeOf(capi.VectorGetColumnType(src))
		if !known {
			return fault.New(fault.TypeMismatch, "%s cannot take a value of this type", f.name).
				WithHint("Cast it to a plain type, or give JSON to PARSE_JSON.")
		}
		cols, args = append(cols, vector.New(t)), append(args, expr.Col(i, t))
		if i == typeArgument && f.bind == nil {
			readVector(cols[i], src, 1)
			args[i] = expr.String(vector.Text(cols[i], 0))
		} else {
			readVector(cols[i], src, n)
		}
	}
	e, err := bind(args)
	if err == nil {
		e, err = expr.Cast(e, f.result, false)
	}
	if err != nil {
		return err
	}
	out, err := expr.NewEvaluator(e).Eval(cols, n)
	if err != nil {
		return err
	}
	return writeVector(output, out, 0, n)
}

// bytesCast appends the conversion of a value.
type bytesCast func(dst, src []byte) ([]byte, error)

// registerVariant makes the type, and replaces the casts that it would have as a
// BLOB: its text is JSON, and no bytes become one unchecked.
func registerVariant(c *Conn) bool {
	types := []capi.LogicalType{logicalType(variantType), logicalType(textType), logicalType(textType), logicalType(vector.Of(vector.Binary))}
	defer destroyTypes(types)
	own, text, json, blob := types[0], types[1], types[2], types[3]
	capi.LogicalTypeSetAlias(json, "JSON")
	ok := capi.RegisterLogicalType(c.conn, own, capi.CreateTypeInfo{}) != capi.StateError
	register := func(from, to capi.LogicalType, convert bytesCast) {
		f := C.duckdb_create_cast_function()
		defer C.duckdb_destroy_cast_function(&f)
		C.duckdb_cast_function_set_source_type(f, from.Ptr)
		C.duckdb_cast_function_set_target_type(f, to.Ptr)
		C.duckdb_cast_function_set_function(f, C.mvd_cast)
		C.duckdb_cast_function_set_extra_info(f, hold(&convert), C.mvd_scan_free)
		ok = C.duckdb_register_cast_function(c.conn.Ptr, f) == 0 && ok
	}
	register(own, text, variant.AppendJSON)
	register(own, json, variant.AppendJSON)
	register(text, own, variant.FromJSON)
	register(json, own, variant.FromJSON)
	register(blob, own, func(dst, src []byte) ([]byte, error) {
		metadata, value, err := variant.Split(src)
		if err != nil {
			return dst, err
		}
		return variant.Canonical(dst, metadata, value)
	})
	return ok
}

//export mvd_cast
func mvd_cast(info unsafe.Pointer, count C.uint64_t, input, output unsafe.Pointer) C.bool {
	convert := held[bytesCast](C.duckdb_cast_function_get_extra_info(info))
	err := convert.run(capi.Vector{Ptr: input}, capi.Vector{Ptr: output}, int(count), C.duckdb_cast_function_get_cast_mode(info) != 0)
	if err != nil {
		message := C.CString(carry(err))
		defer C.free(unsafe.Pointer(message))
		C.duckdb_cast_function_set_error(info, message)
	}
	return err == nil
}

// run gives NULL for a value that it cannot convert, and unless try is set returns the first such error.
func (convert bytesCast) run(input, output capi.Vector, n int, try bool) (err error) {
	defer fault.Recover(&err)
	in, out := vector.New(vector.Of(vector.Binary)), vector.New(vector.Of(vector.Binary))
	readVector(in, input, n)
	var buffer []byte
	var first error
	for i := range n {
		if in.IsNull(i) {
			out.AppendNull()
		} else if buffer, err = convert(buffer[:0], in.Bytes(i)); err == nil {
			out.AppendBytes(buffer)
		} else if out.AppendNull(); first == nil && !try {
			first = err
		}
	}
	if err := writeVector(output, out, 0, n); err != nil {
		return err
	}
	return first
}
