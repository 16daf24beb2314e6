package convert

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// variable is the last value that the input gives a name.
type variable struct {
	name, text string
	place      string
	order      int
	// unknown says why the value cannot be determined.
	unknown string
	// secrets are those that went into the value.
	secrets []string
	// implied marks a default of kube-up's.
	implied bool
}

var usualName = regexp.MustCompile(`^([A-Z_][A-Z0-9_]{0,79}|[a-z_]{1,30})$`)

// label returns the name to report. For an unusual name it returns the place, since a stray line of base64 looks like
// an assignment.
func (v *variable) label() string {
	if usualName.MatchString(v.name) {
		return v.name
	}
	return v.place
}

// environment is what the inputs have set so far.
type environment struct {
	variables map[string]*variable
	secrets   []string
	commands  []omission
	dumped    bool
	count     int
	expanded  int // bytes that references have expanded to
}

func (e *environment) assign(v variable) {
	e.count++
	v.order = e.count
	if isSecret(v.name, v.text) {
		e.secrets, v.secrets = append(e.secrets, v.text), append(v.secrets, v.text)
	}
	e.variables[v.name] = &v
}

var (
	startsAsYAML = regexp.MustCompile(`\A(\s*#.*\n)*\s*(---|\{\s*"|[\w-]+:(\s|\z))`)
	yamlLine     = regexp.MustCompile(`^yaml: line (\d+)`)
)

// The shell parser recurses without a bound, so its input has one.
const maxInput, maxBrackets = 512 << 10, 5000

// read words its own errors, since those of the parsers quote the input.
func (e *environment) read(input Input) error {
	data, err := source.ReadAll(input)
	var text string
	if err == nil {
		text, err = source.Text(data)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s %w", input.Name, err)
	case len(text) > maxInput || strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets:
		return fmt.Errorf(
			"%s is larger than %d KiB or has more than %d brackets, which are the limits: give only the variables",
			input.Name, maxInput>>10, maxBrackets)
	case startsAsYAML.MatchString(text):
		return e.readDump(input.Name, text)
	}
	return e.readShell(input.Name, text)
}

func (e *environment) readDump(file, text string) error {
	e.dumped = true
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			if line := yamlLine.FindStringSubmatch(err.Error()); line != nil {
				file += ":" + line[1]
			}
			return fmt.Errorf("%s: this is not valid YAML: a kube-env has lines such as NAME: 'value'", file)
		}
		top := document.Content[0]
		if top.Kind != yaml.MappingNode && top.Tag != "!!null" {
			return fmt.Errorf("%s:%d: this is not a map: a kube-env has lines such as NAME: 'value'", file, top.Line)
		}
		master := false
		for i := 0; i < len(top.Content); i += 2 {
			if top.Content[i].Value == "KUBERNETES_MASTER" {
				master = top.Content[i+1].Value == "true"
			}
		}
		for i := 0; i < len(top.Content); i += 2 {
			key, value := top.Content[i], top.Content[i+1]
			v := variable{name: key.Value, place: fmt.Sprintf("%s:%d", file, key.Line)}
			if master && v.name == "KUBELET_ARGS" {
				v.name = "MASTER_KUBELET_ARGS" // its labels and taints are not for workers
			}
			if value.Kind != yaml.ScalarNode {
				v.unknown = "its value is not text"
			} else if value.Tag != "!!null" {
				v.text = value.Value
			}
			e.assign(v)
		}
	}
}
