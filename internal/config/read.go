package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drover/drover/internal/api/sessionkey"
)

// parse makes a Config of a file's bytes. Errors start with name:LINE:COL.
func parse(name string, data []byte) (*Config, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, fmt.Errorf("cannot decode %s: %w", name, err)
	}
	text, config := string(decoded), newConfig()
	root, err := parseJSON5(text)
	if err == nil {
		r := reader{config: config, scope: &config.global}
		err = r.section("", member{field: field{node: root}})
	}
	if err == nil {
		err = cmp.Or(config.checkSandboxes(), config.policy.check())
	}
	if f, ok := errors.AsType[*locatedError](err); ok {
		line, column := position(text, f.offset)
		return nil, fmt.Errorf("%s:%d:%d: %w", name, line, column, err)
	}
	return config, err
}

// A reader fills one scope of a Config from the file's values.
type reader struct {
	config *Config
	scope  *scope
}

func (r *reader) change(f func(*Settings)) { r.scope.changes = append(r.scope.changes, f) }
func (r *reader) ignore(m member)          { r.config.ignored = append(r.config.ignored, m.path) }

// section reads an object whose keys are those of the table below parent.
func (r *reader) section(parent string, m member) error {
	members, err := m.members()
	if err != nil {
		return err
	}
	setBy := map[string]string{}
	for _, m := range members {
		i := slices.IndexFunc(r.config.keys, func(k key) bool {
			return k.parent() == parent && slices.Contains(k.names(), m.name)
		})
		if i < 0 {
			if err := r.unknown(parent, m); err != nil {
				return err
			}
			continue
		}
		k := r.config.keys[i]
		if other, ok := setBy[k.path]; ok {
			return m.errorf("sets the same thing as %s; keep one of them", other)
		}
		setBy[k.path] = m.path
		if err := k.read(r, m); err != nil {
			return err
		}
	}
	return nil
}

// members returns the contents of an object that drover reads. A repeated key
// or an include there could hide a restriction.
func (m member) members() ([]member, error) {
	if _, ok := m.value.(object); !ok {
		return nil, m.mustBe("an object in { }")
	}
	members := m.children()
	seen := map[string]bool{}
	for _, m := range members {
		switch {
		case m.name == "$include":
			return nil, m.errorf("is not supported; paste the other file's settings here")
		case seen[m.name]:
			return nil, m.errorf("appears twice; merge the two")
		}
		seen[m.name] = true
	}
	return members, nil
}

func readAgentEntries(r *reader, m member) error {
	entries, err := m.members()
	for _, entry := range entries {
		if err := r.agent(entry.name, entry); err != nil {
			return err
		}
	}
	return err
}

// readAgentList reads OpenClaw's older form, in which each entry holds its id.
func readAgentList(r *reader, m member) error {
	if _, ok := m.value.(list); !ok {
		return m.mustBe(`a list, such as [{id: "ci"}]`)
	}
	for _, entry := range m.children() {
		fields, err := entry.members()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(fields, func(m member) bool { return m.name == "id" })
		if i < 0 {
			return entry.errorf(`names no agent; give it an id, as in {id: "ci"}`)
		}
		id, ok := fields[i].value.(string)
		if !ok {
			return fields[i].mustBe("text in quotes")
		}
		entry.value = slices.Delete(entry.value.(object), i, i+1)
		if err := r.agent(id, entry); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) agent(name string, entry member) error {
	id := sessionkey.Agent(name)
	switch {
	case name == "*":
		return entry.errorf("is not an agent's id; put what applies to every agent in tools")
	case r.config.agents[id] != nil:
		return entry.errorf("is a second entry for the agent %q; merge the two", id)
	}
	own := reader{config: r.config, scope: &scope{}}
	r.config.agents[id] = own.scope
	return own.section("agents.entries.*", entry)
}
