package expr

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// binder types a call and chooses its kernel.
type binder func(name string, args []Expr) (Expr, error)

// function is an entry of the registry.
type function struct {
	// bind is nil for a function that only DuckDB evaluates.
	bind binder
	// fewest and most bound the number of arguments.
	fewest, most int
	// same names the entry that this one is another name for.
	same string
	// spelling is DuckDB's name, where it differs.
	spelling string
	// macro defines, after the name, a function that DuckDB lacks.
	macro string
	// innerMacro defines, with its name, a function that macro calls.
	innerMacro string
	// volatile marks a result that does not follow from the arguments.
	volatile bool
	// operator marks what is not written as name(arguments).
	operator bool
}

const many = math.MaxInt

var registry = map[string]function{}

func define(names string, f function) {
	for name := range strings.SplitSeq(names, ",") {
		registry[name] = f
	}
}

func operator(names string, fewest, most int, bind binder) {
	define(names, function{bind: bind, fewest: fewest, most: most, operator: true})
}

func generic(names string, fewest, most int, bind binder) {
	define(names, function{bind: bind, fewest: fewest, most: most})
}

// simple defines a function with one signature, whose parameters after the
// first fewest are optional.
func simple(name string, how impl, result vector.Type, fewest int, params ...vector.Type) {
	generic(name, fewest, len(params), func(name string, args []Expr) (Expr, error) {
		cast := make([]Expr, len(args))
		for i, a := range args {
			if !accepts(params[i], a) {
				return nil, noKernel(name, args)
			}
			var err error
			if cast[i], err = Cast(a, params[i], false); err != nil {
				return nil, err
			}
		}
		return build(name, result, how, cast...), nil
	})
}

func init() {
	operator("+,-", 1, 2, bindArithmetic)
	operator("*,/,%", 2, 2, bindArithmetic)
	operator("||", 2, 2, bindConcat)
	operator("=,<>,<,<=,>,>=", 2, 2, bindComparison)
	operator("is distinct from,is not distinct from", 2, 2, bindDistinct)
	operator("is null,is not null", 1, 1, bindNullTest)
	operator("is true,is not true,is false,is not false", 1, 1, bindTruthTest)
	operator("and,or", 2, many, bindConnective)
	operator("not", 1, 1, bindNot)
	operator("between", 3, 3, bindBetween)
	operator("in", 2, many, bindIn)
	operator("like,ilike", 2, 3, bindLike)
	operator("not between,not in,not like,not ilike", 2, many, bindNegated)
	define("//,&,|,<<,>>,->>", function{operator: true})
	define("^", function{same: "power", operator: true})
	define("!=", function{same: "<>", operator: true})

	generic("coalesce", 1, many, bindCoalesce)
	generic("ifnull", 2, 2, bindCoalesce)
	generic("nullif", 2, 2, bindNullIf)
	generic("if", 3, 3, bindIf)
	generic("greatest,least", 1, many, bindExtreme)
	define("nvl", function{same: "coalesce", spelling: "coalesce"})
	define("nvl2", function{bind: bindNvl2, fewest: 3, most: 3, macro: "(x, a, b) AS CASE WHEN x IS NOT NULL THEN a ELSE b END"})

	generic("abs", 1, 1, bindAbs)
	generic("sign", 1, 1, bindSign)
	generic("round", 1, 2, bindRounding)
	define("trunc", function{bind: bindTrunc, fewest: 1, most: 2,
		macro: "(x DATE) AS x, (x TIMESTAMP) AS CAST(x AS DATE), (x TIMESTAMPTZ) AS CAST(x AS DATE), " +
			"(x) AS system.main.trunc(x), (x, digits) AS system.main.trunc(x, digits)"})
	define("ratio_to_report", function{bind: bindRatio, fewest: 2, most: 2, macro: "(x, total) AS CAST(x AS DOUBLE) / NULLIF(CAST(total AS DOUBLE), 0)"})
	generic("ceil,floor", 1, 1, bindRounding)
	simple("sqrt", squareRoot, double, 1, double)
	simple("power", power, double, 2, double, double)
	simple("exp", total(libm(libmExp)), double, 1, double)
	simple("ln", logarithm(libmLn), double, 1, double)
	simple("log2", logarithm(libmLog2), double, 1, double)
	simple("log10", logarithm(libmLog10), double, 1, double)
	define("ceiling", function{same: "ceil"})
	define("mod", function{same: "%"})
	define("pow", function{same: "power"})
	define("log", function{same: "log10"})

	generic("concat", 1, many, bindConcat)
	simple("upper", mapText(upper), varchar, 1, varchar)
	simple("lower", mapText(lower), varchar, 1, varchar)
	simple("length", total(intRows(length)), bigint, 1, varchar)
	simple("substring", substringOf(), varchar, 2, varchar, bigint, bigint)
	simple("left", textRows(left), varchar, 2, varchar, bigint)
	simple("right", textRows(right), varchar, 2, varchar, bigint)
	simple("trim", trim(bytes.TrimFunc), varchar, 1, varchar, varchar)
	simple("ltrim", trim(bytes.TrimLeftFunc), varchar, 1, varchar, varchar)
	simple("rtrim", trim(bytes.TrimRightFunc), varchar, 1, varchar, varchar)
	simple("lpad", pad(true), varchar, 3, varchar, integer, varchar)
	simple("rpad", pad(false), varchar, 3, varchar, integer, varchar)
	simple("replace", textRows(replace), varchar, 3, varchar, varchar, varchar)
	simple("split_part", textRows(splitPart), varchar, 3, varchar, varchar, bigint)
	simple("strpos", textPairs(position), bigint, 2, varchar, varchar)
	simple("contains", textTest(bytes.Contains), boolean, 2, varchar, varchar)
	simple("starts_with", textTest(bytes.HasPrefix), boolean, 2, varchar, varchar)
	simple("ends_with", textTest(bytes.HasSuffix), boolean, 2, varchar, varchar)
	simple("ascii", total(intRows(firstCode)), integer, 1, varchar)
	simple("md5", textRows(md5Hex), varchar, 1, varchar)
	define("ucase", function{same: "upper"})
	define("lcase", function{same: "lower"})
	define("len,char_length,character_length", function{same: "length"})
	define("textlen", function{same: "length", spelling: "length"})
	define("substr", function{same: "substring"})
	define("instr,position", function{same: "strpos"})
	define("btrim", function{same: "trim", spelling: "trim"})
	define("charindex", function{fewest: 2, most: 2, macro: "(part, s) AS strpos(s, part)",
		bind: func(_ string, args []Expr) (Expr, error) { return Call("strpos", args[1], args[0]) }})

	generic("date_part", 2, 2, bindDatePart)
	generic("date_trunc", 2, 2, bindDateTrunc)
	generic("datediff", 3, 3, bindDateDiff)
	generic("millennium,century,decade,year,isoyear,quarter,month,week,weekofyear,day,dayofmonth,"+
		"dayofweek,weekday,isodow,dayofyear,hour,minute,second,millisecond,microsecond,epoch", 1, 1, bindNamedPart)
	generic("last_day", 1, 1, bindLastDay)
	generic("dayname,monthname", 1, 1, bindCalendarName)
	simple("make_date", partial(makeDate), date, 3, bigint, bigint, bigint)
	define("datepart", function{same: "date_part"})
	define("pgdate_part", function{same: "date_part", spelling: "date_part"})
	define("datetrunc", function{same: "date_trunc"})
	define("date_diff", function{same: "datediff"})
	define("dateadd", function{bind: bindDateAdd, fewest: 3, most: 3,
		macro: "(unit, n, x VARCHAR) AS CAST(x AS TIMESTAMP) + n * CAST('1 ' || unit AS INTERVAL), " +
			"(unit, n, x) AS x + n * CAST('1 ' || unit AS INTERVAL)"})

	generic("struct_extract,array_extract", 2, 2, bindExtract)
	generic("variant_get,try_variant_get", 2, 3, bindVariantGet)
	generic("parse_json,to_variant", 1, 1, bindToVariant)
	generic("st_astext,st_x,st_y", 1, 1, bindShape)

	define("getdate", function{volatile: true, macro: "() AS CAST(now() AS TIMESTAMP)"})
	define("sysdate", function{volatile: true, spelling: "getdate"})
	define("now,today,current_date,current_time,current_timestamp,localtime,localtimestamp,current_localtime,"+
		"current_localtimestamp,get_current_time,get_current_timestamp,transaction_timestamp,ago,age,"+
		"pg_conf_load_time,pg_postmaster_start_time,random,setseed,uuid,uuidv4,uuidv7,gen_random_uuid,"+
		"nextval,currval,setval,txid_current,current_connection_id,current_query,current_query_id,"+
		"current_transaction_id,current_setting,getvariable", function{volatile: true})
}

// Call binds a function or an operator: it inserts casts and folds constants.
// The error has the code [fault.Unsupported] if DuckDB must judge the call.
//
// Operators go by their SQL, such as "+", "and", "is not null" or "not like",
// with their operands from left to right. A date part is a string constant.
func Call(name string, args ...Expr) (Expr, error) {
	name = strings.ToLower(name)
	if IsClock(name) && len(args) == 0 {
		return clockCall(name), nil
	}
	if same := registry[name].same; same != "" {
		name = same
	}
	f := registry[name]
	if f.bind == nil {
		return nil, fault.New(fault.Unsupported, "the function %s", strings.ToUpper(name))
	}
	if len(args) < f.fewest || len(args) > f.most {
		return nil, noKernel(name, args)
	}
	return f.bind(name, args)
}

// Spelling returns DuckDB's name for a function, which is mostly name itself.
func Spelling(name string) string {
	if spelling := registry[strings.ToLower(name)].spelling; spelling != "" {
		return spelling
	}
	return name
}

// IsVolatile reports whether a function may read the clock or the session, or
// is random.
func IsVolatile(name string) bool { return registry[strings.ToLower(name)].volatile }

// FunctionNames lists the functions of the registry, in order.
func FunctionNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(registry)), func(name string) bool { return registry[name].operator })
}

// Macros returns the statements that teach DuckDB the functions that it lacks.
func Macros() []string {
	var statements []string
	for _, name := range FunctionNames() {
		if inner := registry[name].innerMacro; inner != "" {
			statements = append(statements, "CREATE MACRO "+inner)
		}
		if macro := registry[name].macro; macro != "" {
			statements = append(statements, "CREATE MACRO "+name+macro)
		}
	}
	return statements
}
