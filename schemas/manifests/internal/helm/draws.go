package helm

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"
)

// Draws answers the functions that depend on chance or the clock, so that a chart renders the same each time.
//
// A result is filed under its function, the arguments, and each field of a Secret that it goes into. So a chart keeps
// its passwords however its templates change, and a certificate is made anew when its names do. A result that goes into
// no Secret is filed under its template instead, with a number.
type Draws struct {
	// StandIn, if it is 1 or 2, gives invented results, which differ from call to call and from real ones.
	StandIn int
	// Stored are earlier results, by key.
	Stored map[string]string

	fresh sync.Map // a function that gives the result, by key
}

// Call is one call of such a function. It is the same in a real render and in one with stand-ins.
type Call struct {
	File, Function string
	// Number counts the calls of the function in the file.
	Number int
}

// certificate has the fields of sprig's own type, which is private.
type certificate struct{ Cert, Key string }

func decodeCertificate(cert, key string) (certificate, error) {
	certText, certErr := base64.StdEncoding.DecodeString(cert)
	keyText, keyErr := base64.StdEncoding.DecodeString(key)
	if certErr != nil || keyErr != nil {
		return certificate{}, errors.New("the certificate or its key is not base64")
	}
	return certificate{string(certText), string(keyText)}, nil
}

func digestOf(args []any) string {
	data, _ := json.Marshal(args) // the real function reports an argument that is of no use
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

// calls follows one render.
type calls struct {
	Input
	files []fileCalls // one template may include another whole, for its checksum
	out   *Output
}

type fileCalls struct {
	name   string
	counts map[string]int
}

func (c *calls) enter(name string) string {
	c.files = append(c.files, fileCalls{name, map[string]int{}})
	return ""
}

func (c *calls) leave() string {
	c.files = c.files[:len(c.files)-1]
	return ""
}

func (c *calls) draw(name string, args []any) (any, error) {
	const mostCalls, longest = 1000, 1 << 16
	values, err := argumentsOf(name, args)
	switch {
	case err != nil:
		return nil, err
	case len(c.out.Traces) >= mostCalls:
		return nil, fmt.Errorf("the chart generates more than %d values", mostCalls)
	case strings.HasPrefix(name, "rand") && name != "randInt" && uint(args[0].(int)) > longest:
		return nil, fmt.Errorf("its length is not from 0 to %d", longest)
	}
	file, signature := c.files[len(c.files)-1], name+" "+digestOf(args)
	file.counts[name]++
	call := Call{file.name, name, file.counts[name]}
	standIn := standIns[name](seedOf(max(c.Draws.StandIn, 1), c.Install, call, signature), args)
	if strings.HasSuffix(file.name, notesFile) { // whose text is dropped
		return standIn, nil
	}
	if c.out.Traces[call] = traceOf(standIn); c.Draws.StandIn > 0 {
		return standIn, nil
	}
	var keys []string
	for _, field := range c.Fields(call) {
		keys = append(keys, field+" "+signature)
	}
	if keys == nil {
		file.counts[signature]++
		keys = []string{fmt.Sprint(file.name, " ", signature, " ", file.counts[signature])}
	}
	var text string
	for _, key := range keys {
		text = cmp.Or(text, c.Draws.Stored[key])
	}
	if text == "" {
		once, _ := c.Draws.fresh.LoadOrStore(keys[0], sync.OnceValues(func() (string, error) {
			return callOriginal(name, args, values)
		}))
		if text, err = once.(func() (string, error))(); err != nil {
			return nil, err
		}
		c.out.Fresh = true
	}
	for _, key := range keys {
		c.out.Drawn[key] = text
	}
	result := reflect.New(reflect.TypeOf(standIn))
	err = json.Unmarshal([]byte(text), result.Interface())
	return result.Elem().Interface(), err
}

// argumentsOf checks the arguments as the engine would for sprig's function. It leaves a certificate's place empty.
func argumentsOf(name string, args []any) ([]reflect.Value, error) {
	signature := reflect.TypeOf(original()[name])
	if len(args) != signature.NumIn() {
		return nil, fmt.Errorf("it takes %d arguments, not %d", signature.NumIn(), len(args))
	}
	values := make([]reflect.Value, len(args))
	for i, arg := range args {
		wanted := signature.In(i)
		_, isCertificate := arg.(certificate)
		switch values[i] = reflect.ValueOf(arg); {
		case arg == nil && wanted.Kind() == reflect.Slice, isCertificate && wanted.Kind() == reflect.Struct:
			values[i] = reflect.Zero(wanted)
		case arg == nil || !values[i].Type().AssignableTo(wanted):
			return nil, fmt.Errorf("its argument %d is a %T, not a %s", i+1, arg, wanted)
		}
	}
	return values, nil
}

// callOriginal returns the result of sprig's function as JSON.
func callOriginal(name string, args []any, values []reflect.Value) (string, error) {
	call := func(name string, values ...reflect.Value) (reflect.Value, error) {
		results := reflect.ValueOf(original()[name]).Call(values)
		err, _ := results[len(results)-1].Interface().(error)
		return results[0], err
	}
	encoded := func(text string) reflect.Value {
		return reflect.ValueOf(base64.StdEncoding.EncodeToString([]byte(text)))
	}
	var err error
	for i, arg := range args {
		if ca, ok := arg.(certificate); ok {
			if values[i], err = call("buildCustomCert", encoded(ca.Cert), encoded(ca.Key)); err != nil {
				return "", err
			}
		}
	}
	result, err := call(name, values...)
	if err != nil {
		return "", err
	}
	if now, ok := result.Interface().(time.Time); ok {
		result = reflect.ValueOf(now.UTC())
	}
	data, err := json.Marshal(result.Interface())
	return string(data), err
}
