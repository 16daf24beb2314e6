package cloud

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// condition limits a binding. It is in CEL, and sees resource.name and request.time.
type condition struct {
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Expression  string `json:"expression"`
}

func (b binding) conditional() bool { return b.Condition != condition{} }

var conditionLanguage = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("resource.name", cel.StringType), cel.Variable("request.time", cel.TimestampType),
		cel.Function("extract", cel.MemberOverload("extract", []*cel.Type{cel.StringType, cel.StringType},
			cel.StringType, cel.BinaryBinding(extract))))
})

// extract returns what stands in a name where a template such as /disks/{name} has its braces, or "".
func extract(name, template ref.Val) ref.Val {
	prefix, rest, _ := strings.Cut(string(template.(types.String)), "{")
	_, suffix, _ := strings.Cut(rest, "}")
	_, value, _ := strings.Cut(string(name.(types.String)), prefix)
	if before, _, found := strings.Cut(value, suffix); !found {
		value = ""
	} else if suffix != "" {
		value = before
	}
	return types.String(value)
}

var logicOperator = regexp.MustCompile(`&&|\|\||![^=]`)

// compile keeps the program of a condition that a policy is about to have.
func (r *call) compile(c condition) {
	r.require(c.Title != "" && c.Expression != "", "A condition needs a title and an expression.")
	r.require(len(c.Title) <= 100 && len(logicOperator.FindAllString(c.Expression, -1)) <= 12,
		"A condition may have a title of 100 bytes, and 12 logic operators.")
	language, err := conditionLanguage()
	if r.require(err == nil, "%v", err); r.err != nil || r.conditions[c.Expression] != nil {
		return
	}
	tree, issues := language.Compile(c.Expression)
	if err = issues.Err(); err == nil {
		r.conditions[c.Expression], err = language.Program(tree)
	}
	r.require(err == nil, "Condition expression compilation failed: %v", err)
}

// covers evaluates a binding's condition. The resource is empty for one that conditions cannot name.
func (c *Cloud) covers(b binding, resource string) bool {
	program := c.conditions[b.Condition.Expression]
	if program == nil {
		return !b.conditional()
	}
	attributes := map[string]any{"request.time": time.Now()}
	if resource != "" {
		attributes["resource.name"] = resource
	}
	result, _, err := program.Eval(attributes)
	return err == nil && result == types.True
}
