package cloud

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func pathMatches(pattern string) func(incoming) bool {
	expression := regexp.MustCompile(pattern)
	return func(a incoming) bool { return expression.MatchString(a.Path) }
}

func posts(pattern string) func(incoming) bool {
	matches := pathMatches(pattern)
	return func(a incoming) bool { return a.Method == http.MethodPost && a.Mutating && matches(a) }
}

// anyOf returns a fault that fires one of its choices, at random among those that apply to the request.
func anyOf(name string, choices ...Fault) Fault {
	for i := range choices {
		if choices[i].name == "" {
			choices[i].name = name
		}
	}
	return Fault{name: name, oneOf: choices, fits: func(a incoming) bool {
		return slices.ContainsFunc(choices, func(f Fault) bool { return f.appliesTo(a) })
	}}
}

// faultKinds returns the faults that ParseFault knows. delay is how long stall and slow-iam last.
func faultKinds(delay time.Duration) []Fault {
	isList := func(a incoming) bool { return a.list }
	passing := []Fault{
		{
			name: "rate-limit", fits: pathMatches("^/compute/"), Status: http.StatusForbidden,
			Reason: "rateLimitExceeded", Message: "Rate Limit Exceeded",
		},
		{name: "429", Status: http.StatusTooManyRequests},
		anyOf("5xx", Fault{Status: http.StatusInternalServerError}, Fault{Status: http.StatusBadGateway},
			Fault{Status: http.StatusServiceUnavailable}),
		{name: "reset", reset: true},
		{name: "lost-reply", fits: func(a incoming) bool { return a.Mutating }, DropReply: true},
		{name: "cut-reply", cutReply: true},
		{name: "stall", fits: isList, Stall: delay},
		{name: "short-page", fits: isList, shortPage: true},
		{name: "empty-page", fits: isList, emptyPage: true},
		{name: "missing-zone", fits: pathMatches("/aggregated/"), missingZone: true},
		anyOf("412", Fault{
			fits: func(a incoming) bool {
				return a.startsOperation() && bytes.Contains(a.body, []byte(`ingerprint"`))
			},
			Status: http.StatusPreconditionFailed, Message: "Invalid fingerprint.",
		}, Fault{
			fits: posts(":setIamPolicy$"), Status: http.StatusConflict, Reason: "aborted",
			Message: "There were concurrent policy changes.",
		}),
		{
			name: "failed-operation", OperationError: "INTERNAL_ERROR",
			Message: "Internal error. Please try again or contact Google Support.",
		},
		{name: "slow-iam", fits: posts("/serviceAccounts$"), hideAccount: delay},
	}
	return append(passing,
		anyOf("transient", slices.Clone(passing)...),
		Fault{
			name: "quota", fits: posts(`/(global|(regions|zones)/[^/]+)/\w+$`),
			OperationError: "QUOTA_EXCEEDED", Message: "Quota 'INJECTED' exceeded.  Limit: 0.0 globally.",
		},
		Fault{
			name: "stock-out", fits: posts(`/zones/[^/]+/(instances|disks)$`),
			OperationError: "ZONE_RESOURCE_POOL_EXHAUSTED",
			Message:        "The zone does not have enough resources available to fulfill the request.",
		})
}

// FaultKinds lists what ParseFault knows.
func FaultKinds() string {
	var names []string
	for _, kind := range faultKinds(0) {
		names = append(names, kind.name)
	}
	return strings.Join(names, ", ")
}

// ParseFault reads KIND[,rate=20%][,times=N][,for=D][,seed=N][,path=REGEXP]. The fault spares the machines' own
// requests.
func ParseFault(text string) (Fault, error) {
	text, pattern, _ := strings.Cut(text, ",path=")
	if _, err := regexp.Compile(pattern); err != nil {
		return Fault{}, fmt.Errorf("path must be a regular expression: %w", err)
	}
	words := strings.Split(text, ",")
	o := faultOptions{delay: 2 * time.Second}
	for _, word := range words[1:] {
		if err := o.set(word); err != nil {
			return Fault{}, err
		}
	}
	for _, f := range faultKinds(o.delay) {
		if f.name != words[0] {
			continue
		}
		if o.timed && f.Stall+f.hideAccount == 0 && f.name != "transient" {
			return Fault{}, errors.New("for goes with stall, slow-iam and transient")
		}
		f.Path, f.Times, f.rate, f.seed = pattern, o.times, o.percent/100, o.seed
		return f, nil
	}
	return Fault{}, fmt.Errorf("%q is not a kind of fault: use one of %s", words[0], FaultKinds())
}

type faultOptions struct {
	percent float64
	times   int
	delay   time.Duration
	timed   bool
	seed    uint64
}

func (o *faultOptions) set(word string) (err error) {
	var valid bool
	var wanted string
	switch key, value, _ := strings.Cut(word, "="); key {
	case "rate":
		number, isPercent := strings.CutSuffix(value, "%")
		o.percent, err = strconv.ParseFloat(number, 64)
		valid, wanted = isPercent &&
			o.percent > 0 && o.percent <= 100, "a percentage above 0 and up to 100, such as 20%"
	case "times":
		o.times, err = strconv.Atoi(value)
		valid, wanted = o.times > 0, "a whole number above 0"
	case "for":
		o.delay, err = time.ParseDuration(value)
		o.timed, valid, wanted = true, o.delay > 0, "a duration above 0, such as 5s"
	case "seed":
		o.seed, err = strconv.ParseUint(value, 10, 64)
		valid, wanted = true, "a whole number"
	default:
		return fmt.Errorf("%q is not an option of a fault: use rate, times, for, seed or path, as in rate=20%%", word)
	}
	if err != nil || !valid {
		return fmt.Errorf("%q must give %s", word, wanted)
	}
	return nil
}
