package limits

import (
	"fmt"
	"math/bits"
	"strconv"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

const (
	// largeParts is the size from which a value is worth caching.
	largeParts = 24
	// maxKept is how many parts the cache holds before it is emptied.
	maxKept = 2_000_000
)

// weight is the size of a value. A part that it holds twice counts twice, since a reader visits it twice.
type weight struct {
	parts, height int
	fresh         int  // the parts that were not weighed before
	reading       int  // the steps that the library takes to read it
	hasUnknown    bool // it holds an unknown
	large         *large
}

// large is the cached weight and index of a value with many parts.
type large struct {
	weight
	*values.Collection // it also holds the value, so that its ID is not reused
	number             int
}

// cache holds large values, and the results of operations that take or give one.
type cache struct {
	sync.Mutex
	large         map[values.ID]*large
	results       map[cacheKey]cty.Value
	kept, numbers int
}

// cacheKey is an operation with its inputs.
type cacheKey struct {
	operation any
	inputs    string
}

// keep counts more parts, and empties the cache if it is full. The caller holds the lock.
func (m *cache) keep(parts int) {
	if m.kept += parts; m.kept > maxKept || m.large == nil {
		m.large, m.results, m.kept = map[values.ID]*large{}, map[cacheKey]cty.Value{}, parts
	}
}

func (m *cache) get(key cacheKey) (cty.Value, bool) {
	m.Lock()
	defer m.Unlock()
	result, ok := m.results[key]
	return result, ok
}

func (m *cache) put(key cacheKey, result cty.Value) {
	m.Lock()
	defer m.Unlock()
	m.keep(largeParts + len(key.inputs)/bytesPerValue)
	m.results[key] = result
}

func (m *Meter) weigh(v cty.Value) weight { return m.weighAt(v, 0) }

func (m *Meter) weighAt(v cty.Value, depth int) weight {
	v, _ = v.Unmark()
	w, t := weight{parts: 1, fresh: 1, reading: 1, hasUnknown: !v.IsKnown()}, v.Type()
	switch {
	case !values.Present(v):
		return w
	case t == cty.Number:
		if exponent := v.AsBigFloat().MantExp(nil); max(exponent, -exponent) > maxDigits*10/3 {
			m.Stop(Exceeded("a number has more than %s digits", maxDigits, "write it as text"))
		}
		return w
	case t == cty.String:
		w.parts += len(v.AsString()) / bytesPerValue
		if w.fresh = w.parts; w.parts < largeParts {
			return w
		}
	case !v.CanIterateElements():
		return w
	}
	id := values.Identity(v)
	m.cache.Lock()
	known := m.cache.large[id]
	m.cache.Unlock()
	if known != nil {
		w = known.weight
		w.fresh, w.large = 0, known
	} else if t != cty.String {
		m.weighElements(&w, v, depth)
	}
	switch {
	case depth+w.height > maxDepth:
		m.Stop(tooDeep())
	case w.parts > maxValues:
		m.Stop(tooLarge())
	case known == nil && w.parts >= largeParts && id != values.ID{}:
		m.cache.Lock()
		defer m.cache.Unlock()
		m.cache.keep(w.fresh)
		m.cache.numbers++
		w.large = &large{w, values.NewCollection(v), m.cache.numbers}
		m.cache.large[id] = w.large
	}
	return w
}

// weighElements stops early at a limit.
func (m *Meter) weighElements(w *weight, v cty.Value, depth int) {
	t := v.Type()
	if w.height = 1; depth >= maxDepth {
		return
	}
	digits := bits.Len(uint(v.LengthInt()))
	sorting := 1 + digits*digits/2 // the library sorts a set each time that it reads it
	for key, element := range v.Elements() {
		inner := m.weighAt(element, depth+1)
		if t.IsMapType() || t.IsObjectType() {
			inner.parts += len(key.AsString()) / bytesPerValue
		} else if t.IsSetType() {
			inner.reading *= sorting
		}
		w.parts, w.fresh, w.height = w.parts+inner.parts, w.fresh+inner.fresh, max(w.height, inner.height+1)
		w.hasUnknown = w.hasUnknown || inner.hasUnknown
		if w.reading = min(w.reading+inner.reading, maxSteps); w.parts > maxValues {
			return
		}
	}
}

// appendKey appends a value's part of a cacheKey. It reports false for a value that holds an unknown, since no two
// unknowns are equal.
func (m *Meter) appendKey(to []byte, marked cty.Value) ([]byte, bool) {
	v, marks := marked.Unmark()
	if len(marks) > 0 {
		to = fmt.Append(to, marks)
	}
	switch w := m.weigh(v); {
	case w.large != nil:
		return append(strconv.AppendInt(append(to, '#'), int64(w.large.number), 10), ','), true
	case w.hasUnknown || v.Type().IsCapsuleType():
		return to, false
	case v.Type() == cty.String && !v.IsNull(), v.Type() == cty.Number && !v.IsNull():
		return values.Fingerprint(to, v), true
	}
	return append(to, v.GoString()...), true
}
