package helm

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// The functions that markFiles puts around each template.
const enterFile, leaveFile = "slipwayEnterFile", "slipwayLeaveFile"

var original = sync.OnceValue(sprig.TxtFuncMap)

// functions returns those that take the place of Helm's.
func functions(in Input, calls *calls) template.FuncMap {
	inZone := original()["dateInZone"].(func(string, any, string) string)
	table := template.FuncMap{
		enterFile: calls.enter, leaveFile: calls.leave, "buildCustomCert": decodeCertificate,
		"lookup": func(apiVersion, kind, namespace, name string) map[string]any {
			if object := in.Lookup(apiVersion, kind, namespace, name); object != nil {
				return object.Unstructured()
			}
			return map[string]any{}
		},
		// Helm's versions of these differ from run to run, or from machine to machine.
		"keys": func(dicts ...map[string]any) []string {
			keys := []string{}
			for _, dict := range dicts {
				keys = append(keys, slices.Sorted(maps.Keys(dict))...)
			}
			return keys
		},
		"values": func(dict map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
		"date":       func(format string, date any) string { return inZone(format, date, "UTC") },
		"htmlDate":   func(date any) string { return inZone(time.DateOnly, date, "UTC") },
		"mustToDate": time.Parse,
		"toDate": func(format, text string) time.Time {
			date, _ := time.Parse(format, text) // Helm's drops the error too
			return date
		},
	}
	for name := range standIns {
		table[name] = func(args ...any) (any, error) { return calls.draw(name, args) }
	}
	for name, size := range growth {
		table[name] = bounded(name, size)
	}
	return table
}

// largest is the most bytes or items that one call may make. More could be taken before any guard sees it.
const largest = 16 << 20

// growth has the functions whose result can be vastly larger than their arguments, each with a bound on its size. That
// gets each number as it is, and the length of anything else.
var growth = map[string]func(n []float64) float64{
	"repeat": func(n []float64) float64 { return n[0] * n[1] },
	"until":  func(n []float64) float64 { return math.Abs(n[0]) },
	"untilStep": func(n []float64) float64 {
		return math.Abs(n[1]-n[0])/max(math.Abs(n[2]), 1) + max(math.Abs(n[2])-math.MaxInt32, 0) // which overflows
	},
	"seq":      func(n []float64) float64 { return max(slices.Max(append(n, 0)), -slices.Min(append(n, 0))) },
	"indent":   padded,
	"nindent":  padded,
	"replace":  func(n []float64) float64 { return widened(n[1], n[2]) },
	"join":     func(n []float64) float64 { return widened(n[0], n[1]) },
	"wrapWith": func(n []float64) float64 { return widened(n[1], n[2]) },

	"regexReplaceAll": replacedAll, "mustRegexReplaceAll": replacedAll,
	"regexReplaceAllLiteral": replacedAll, "mustRegexReplaceAllLiteral": replacedAll,
}

func padded(n []float64) float64      { return max(n[0], widened(n[0], n[1])) }
func replacedAll(n []float64) float64 { return widened(n[2], n[1]) }

// widened is for a piece that may be put in at each place of a text. Since most places get none, it allows more.
func widened(piece, places float64) float64 { return piece * places / 64 }

func bounded(name string, size func([]float64) float64) any {
	function := reflect.ValueOf(original()[name])
	return reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
		call := function.Call
		if function.Type().IsVariadic() { // which only seq is
			call = function.CallSlice
		}
		if size(measure(args, function.Type().IsVariadic())) > largest {
			panic(fmt.Errorf("its result would be larger than %d MiB", largest>>20)) // the engine reports this
		}
		return call(args)
	}).Interface()
}

func measure(args []reflect.Value, variadic bool) (sizes []float64) {
	if variadic {
		args = slices.Collect(func(yield func(reflect.Value) bool) {
			for _, item := range args[0].Seq2() {
				yield(item)
			}
		})
	}
	for _, arg := range args {
		if arg.Kind() == reflect.Interface {
			arg = arg.Elem()
		}
		switch arg.Kind() {
		case reflect.Int:
			sizes = append(sizes, float64(arg.Int()))
		case reflect.String, reflect.Slice:
			sizes = append(sizes, float64(arg.Len()))
		default:
			sizes = append(sizes, 1)
		}
	}
	return sizes
}
