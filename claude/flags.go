package claude

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// flags is what is kept of Options.Args.
type flags struct {
	settingSources      string
	tools               []string
	toolsGiven          bool
	allowed, disallowed []string
	// repeated holds whole arguments, of the flags that may come many times.
	repeated []string
	// single holds whole arguments, of the flags whose last use wins.
	single []string

	resumeAt                        string
	fork, ephemeral, excludeDynamic bool
}

// arity says which arguments after a flag are its values.
type arity int

const (
	noValue arity = iota
	oneValue
	manyValues
	optionalValue
)

// rule is a row of the flag table. Without apply, the flag is dropped.
type rule struct {
	arity arity
	apply func(f *flags, name string, values []string) error
}

func ruleFor(name string) rule {
	switch name {
	case "-p", "--print", "--verbose", "--include-partial-messages":
		return rule{arity: noValue}
	case "--output-format", "--input-format", "--model", "--session-id", "--resume", "-r", "--permission-mode",
		"--system-prompt", "--system-prompt-file", "--append-system-prompt", "--append-system-prompt-file":
		return rule{arity: oneValue}
	case "--bare", "--permission-prompt-tool", "--dangerously-skip-permissions":
		return rule{optionalValue, func(*flags, string, []string) error {
			return errors.New("the host must decide every tool call")
		}}
	case "--setting-sources":
		return rule{oneValue, (*flags).setSettingSources}
	case "--allowedTools", "--allowed-tools":
		// The CLI splits at spaces too. Without the same split, a second tool could hide behind one of the host's.
		return rule{manyValues, set(func(f *flags, values []string) {
			f.allowed = addTools(f.allowed, strings.Fields(strings.Join(values, " ")))
		})}
	case "--disallowedTools", "--disallowed-tools":
		return rule{manyValues, set(func(f *flags, values []string) { f.disallowed = addTools(f.disallowed, values) })}
	case "--tools":
		return rule{manyValues, set(func(f *flags, values []string) {
			f.tools = addTools(nil, values)
			f.toolsGiven = true
		})}
	case "--add-dir":
		return rule{manyValues, (*flags).repeat}
	case "--mcp-config", "--plugin-dir", "--plugin-dir-no-mcp":
		return rule{oneValue, (*flags).repeat}
	case "--effort":
		return rule{oneValue, (*flags).setEffort}
	case "--max-turns":
		return rule{oneValue, (*flags).setMaxTurns}
	case "--resume-session-at":
		return rule{oneValue, set(func(f *flags, values []string) { f.resumeAt = values[0] })}
	case "--strict-mcp-config":
		return rule{noValue, (*flags).replace}
	case "--fork-session":
		return rule{noValue, set(func(f *flags, _ []string) { f.fork = true })}
	case "--no-session-persistence":
		return rule{noValue, set(func(f *flags, _ []string) { f.ephemeral = true })}
	case "--exclude-dynamic-system-prompt-sections":
		return rule{noValue, set(func(f *flags, _ []string) { f.excludeDynamic = true })}
	}
	if len(name) > 2 && strings.HasPrefix(name, "--") {
		return rule{optionalValue, (*flags).replace}
	}
	return rule{noValue, func(*flags, string, []string) error {
		return errors.New("it is neither a long flag nor the value of one")
	}}
}

func set(change func(*flags, []string)) func(*flags, string, []string) error {
	return func(f *flags, _ string, values []string) error {
		change(f, values)
		return nil
	}
}

func parseFlags(args []string) (flags, error) {
	f := flags{settingSources: "user"}
	for len(args) > 0 {
		name, value, joined := strings.Cut(args[0], "=")
		args = args[1:]
		rule := ruleFor(name)
		values := []string{value}
		var err error
		if !joined {
			values, args, err = takeValues(rule.arity, args)
		}
		if err == nil && rule.apply != nil {
			err = rule.apply(&f, name, values)
			if err == nil && joined && rule.arity == noValue {
				err = errors.New("it takes no value")
			}
		}
		if err != nil {
			return flags{}, fmt.Errorf("cannot use the argument %q: %w", name, err)
		}
	}
	return f, nil
}

func takeValues(arity arity, args []string) (values, rest []string, err error) {
	isValue := func(i int) bool { return i < len(args) && !strings.HasPrefix(args[i], "-") }
	n := 1
	switch {
	case arity == noValue, arity == optionalValue && !isValue(0):
		n = 0
	case len(args) == 0:
		return nil, nil, errors.New("it needs a value")
	case arity == manyValues:
		for isValue(n) {
			n++
		}
	}
	return args[:n], args[n:], nil
}

func addTools(tools, lists []string) []string {
	for _, list := range lists {
		for tool := range strings.SplitSeq(list, ",") {
			tool = strings.TrimSpace(tool)
			if tool != "" && !slices.Contains(tools, tool) {
				tools = append(tools, tool)
			}
		}
	}
	return tools
}

func (f *flags) repeat(name string, values []string) error {
	for _, value := range values {
		f.repeated = append(f.repeated, name+"="+value)
	}
	return nil
}

// replace keeps a flag in place of any earlier use of it. It joins the value to the flag with "=",
// because the CLI would take a separate value for a prompt if the flag has none.
func (f *flags) replace(name string, values []string) error {
	isEarlierUse := func(arg string) bool { return arg == name || strings.HasPrefix(arg, name+"=") }
	f.single = slices.DeleteFunc(f.single, isEarlierUse)
	f.single = append(f.single, strings.Join(append([]string{name}, values...), "="))
	return nil
}

func (f *flags) setSettingSources(_ string, values []string) error {
	if values[0] != "user" && values[0] != "" {
		return fmt.Errorf("it must be user or empty, not %q", values[0])
	}
	f.settingSources = values[0]
	return nil
}

func (f *flags) setEffort(name string, values []string) error {
	if !slices.Contains([]string{"low", "medium", "high", "xhigh", "max"}, values[0]) {
		return fmt.Errorf("it must be low, medium, high, xhigh or max, not %q", values[0])
	}
	return f.replace(name, values)
}

func (f *flags) setMaxTurns(name string, values []string) error {
	turns, err := strconv.Atoi(values[0])
	if err != nil || turns < 1 {
		return fmt.Errorf("it must be a whole number from 1, not %q", values[0])
	}
	return f.replace(name, []string{strconv.Itoa(turns)})
}
