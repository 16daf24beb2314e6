package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
)

// carrier carries a value over into the spec, or reports why it is left out.
type carrier func(use)

func textAt(path, text string) setting { return setting{path: path, value: cty.StringVal(text)} }

func flagAt(path string, on bool) setting { return setting{path: path, value: cty.BoolVal(on)} }

func elementAt(path, text string) setting {
	return setting{path: path, element: true, value: cty.StringVal(text)}
}

// gone leaves a variable out, with a reason.
func gone(why string) carrier { return func(u use) { u.omit(why) } }

// goneIfOn is gone for a feature that needs no report if it was off.
func goneIfOn(why string) carrier { return unless("false none 0", gone(why)) }

// unless ignores the values that match the spec's own behaviour, which are separated by spaces.
func unless(values string, otherwise carrier) carrier {
	return func(u use) {
		if !slices.Contains(strings.Fields(values), u.text) {
			otherwise(u)
		}
	}
}

func gives(settings ...setting) carrier { return func(u use) { u.add(settings...) } }

func nothing(use) {}

func text(path string) carrier { return func(u use) { u.add(textAt(path, u.text)) } }

func element(path string) carrier { return func(u use) { u.add(elementAt(path, u.text)) } }

// entry sets one key of a map.
func entry(path string, keys ...string) carrier {
	return func(u use) { u.add(setting{path: path, keys: keys, value: cty.StringVal(u.text)}) }
}

func either(on, off carrier) carrier {
	return func(u use) {
		switch strings.ToLower(u.text) {
		case "true":
			on(u)
		case "false":
			off(u)
		default:
			u.omit("its value is neither true nor false")
		}
	}
}

func flag(path string) carrier { return either(gives(flagAt(path, true)), gives(flagAt(path, false))) }

func turnsOn(path string) carrier { return either(gives(setting{path: path}), nothing) }

func choice(known string, carriers ...carrier) carrier {
	return func(u use) {
		if i := slices.Index(strings.Fields(known), u.text); i >= 0 {
			carriers[i](u)
		} else {
			u.omit("its value is none of " + strings.ReplaceAll(known, " ", ", "))
		}
	}
}

func number(path string) carrier {
	return func(u use) {
		if n, err := strconv.ParseInt(u.text, 10, 64); err == nil {
			u.add(setting{path: path, value: cty.NumberIntVal(n)})
		} else {
			u.omit("its value is not a whole number")
		}
	}
}

var diskSize = regexp.MustCompile(`^(?i)(\d{1,6}) ?(?:([GT])i?B?)?$`)

// gigabytes reads a size as gcloud does.
func gigabytes(path string) carrier {
	return func(u use) {
		match := diskSize.FindStringSubmatch(u.text)
		if match == nil {
			u.omit("its value is not a size such as 100GB")
			return
		}
		size, _ := strconv.ParseInt(match[1], 10, 64) // six digits fit
		if strings.EqualFold(match[2], "T") {
			size *= 1024
		}
		u.add(setting{path: path, value: cty.NumberIntVal(size)})
	}
}

var zeroUnits = regexp.MustCompile(`([hm])(0[ms])+$`)

// duration writes 720h0m0s as 720h.
func duration(path string) carrier {
	return func(u use) {
		if d, err := time.ParseDuration(u.text); err == nil {
			u.text = zeroUnits.ReplaceAllString(d.String(), "$1")
		}
		text(path)(u)
	}
}

// edited changes the text before passing it on.
func edited(edit func(string) string, next carrier) carrier {
	return func(u use) {
		if holdsSecret(u.text) {
			u.omit(notCopied)
			return
		}
		u.text = edit(u.text)
		next(u)
	}
}

// part returns the use of one item. A report may show its name, but never its text.
func (u use) part(name, text string) use {
	u.item, u.text = strings.TrimSpace(u.item+" "+name), strings.TrimSpace(text)
	return u
}

var itemName = regexp.MustCompile(`^[-\w./]*`)

// each takes the items of a list with commas one by one.
func each(next carrier) carrier {
	return func(u use) {
		for item := range strings.SplitSeq(u.text, ",") {
			if item = strings.TrimSpace(item); holdsSecret(item) {
				u.omit(notCopied)
			} else if item != "" {
				next(u.part(itemName.FindString(item), item))
			}
		}
	}
}

// pairs takes a list such as a=1,b=2.
func pairs(separator string, next func(key string) carrier) carrier {
	return func(u use) {
		for item := range strings.SplitSeq(u.text, ",") {
			key, value, paired := strings.Cut(item, separator)
			switch key = strings.TrimSpace(key); {
			case key == "" && !paired:
			case !paired || key == "":
				u.omit("an item is not written as NAME" + separator + "VALUE")
			case isSecret(key, strings.TrimSpace(value)):
				u.part(key, "").omit(notCopied)
			default:
				next(key)(u.part(key, value))
			}
		}
	}
}

var (
	flagWord = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*')+`)
	flagName = regexp.MustCompile(`^(?:--([a-z][-\w]*)|-(v))(?:=|$)`)
	quotes   = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// flags takes a command line. A flag that is not in special goes to rest.
func flags(special map[string]carrier, rest func(name string) carrier) carrier {
	return func(u use) {
		words := flagWord.FindAllString(u.text, -1)
		for i, word := range words {
			words[i] = quotes.ReplaceAllString(word, "$1$2")
		}
		for i := 0; i < len(words); i++ {
			match := flagName.FindStringSubmatch(words[i])
			if match == nil {
				u.omit("a word of it is not a flag")
				continue
			}
			name := strings.ReplaceAll(match[1]+match[2], "_", "-")
			_, value, joined := strings.Cut(words[i], "=")
			if !joined {
				if value = "true"; i+1 < len(words) && !flagName.MatchString(words[i+1]) {
					i++
					value = words[i]
				}
			}
			switch part := u.part("--"+name, value); {
			case special[name] != nil:
				special[name](part)
			case isSecret(name, value):
				part.omit(notCopied)
			default:
				rest(name)(part)
			}
		}
	}
}
