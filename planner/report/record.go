package report

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Record renders what state knows of one object.
func Record(w io.Writer, record schemas.Record, style Style) error {
	p := &printer{Style: style}
	p.line(0, bold.of(record.Address.String()))
	field := func(name, text string) {
		if text != "" {
			p.line(2, plain.of(name+": "+text))
		}
	}
	field("id", record.ID)
	field("block", record.Block)
	if record.Retired {
		field("retired", "it has been replaced, and the next apply deletes it")
	}
	if record.Pending != nil {
		field("unfinished", fmt.Sprintf("%s, request %s", record.Pending.Action, record.Pending.RequestID))
	}
	field("holds", record.Holds)
	if record.Within != (schemas.Address{}) {
		field("within", record.Within.String())
	}
	field("depends on", addressList(record.DependsOn))
	field("groups", addressList(record.Groups))
	p.line(2, plain.of("attributes:"))
	p.attributes(4, kinds.Lookup(record.Address.Type), record.Attrs)
	return p.flush(w)
}

func addressList(addresses []schemas.Address) string {
	var texts []string
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	return joinPhrases(texts...)
}

// Value renders an output as HCL would, with no newline at the end. It does not abbreviate PEM, since an output is how
// a user gets a certificate.
func Value(v schemas.Value) string {
	text, ok := v.(schemas.String)
	if !ok || !strings.HasSuffix(string(text), "\n") {
		return expression(v, "")
	}
	end := "EOT"
	for strings.Contains(string(text), end) {
		end += "_"
	}
	return "<<" + end + "\n" + Clean(string(text)) + end
}

var identifier = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func expression(v schemas.Value, indent string) string {
	inner := indent + "  "
	var body strings.Builder
	enclose := func(left, right string) string {
		return left + body.String() + strings.Repeat("\n"+indent, min(body.Len(), 1)) + right
	}
	switch v := v.(type) {
	case nil:
		return "null"
	case schemas.String:
		return strconv.Quote(string(v))
	case schemas.Unknown:
		return schemas.UnknownText
	case schemas.List:
		for _, item := range v {
			body.WriteString("\n" + inner + expression(item, inner) + ",")
		}
		return enclose("[", "]")
	case schemas.Map:
		for _, key := range sortedKeys(v) {
			name := key
			if !identifier.MatchString(key) {
				name = strconv.Quote(key)
			}
			body.WriteString("\n" + inner + name + " = " + expression(v[key], inner))
		}
		return enclose("{", "}")
	}
	return fmt.Sprint(v)
}

// Outputs renders outputs, a line or a block for each.
func Outputs(outputs schemas.Attrs) string {
	var text strings.Builder
	for _, name := range sortedKeys(outputs) {
		text.WriteString(name + " = " + Value(outputs[name]) + "\n")
	}
	return text.String()
}

// Addresses lists the addresses of the current records, a line for each.
func Addresses(records []schemas.Record) string {
	var text strings.Builder
	for _, record := range records {
		if !record.Retired {
			text.WriteString(record.Address.String() + "\n")
		}
	}
	return text.String()
}
