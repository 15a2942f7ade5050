package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// released holds what users have been promised.
const released = "testdata/released"

var promise = flag.Bool("promise", false, "take additions and listed breaks of the public surface into "+released)

// facts are one-line statements about an interface, each of which a user may rely on.
type facts map[string]bool

func (f facts) add(words ...any) { f[strings.TrimSpace(fmt.Sprintln(words...))] = true }

// A new fact is harmless, unless it demands something of an object that callers already send.
const demands = "demands"

// addSchema describes what a caller may send, or with isResult what it can count on.
func (f facts) addSchema(path string, s *jsonschema.Schema, isResult bool) {
	if s == nil {
		return
	}
	types := slices.Concat(s.Types, strings.Fields(s.Type))
	if isResult { // a further type would surprise a reader, but not a sender
		types = []string{strings.Join(types, "|")}
	}
	for _, name := range types {
		f.add(path, cmp.Or(name, "any"))
	}
	if s.Ref != "" {
		f.add(path, "is", s.Ref)
	}
	for _, value := range s.Enum {
		f.add(path, "=", value)
	}
	for _, name := range s.Required {
		f.add(path, map[bool]string{false: demands, true: "has"}[isResult], name)
	}
	for name, member := range s.Properties {
		f.addSchema(path+"."+name, member, isResult)
	}
	for name, definition := range s.Defs {
		f.addSchema("#/$defs/"+name, definition, isResult)
	}
	for _, choice := range slices.Concat(s.AnyOf, s.OneOf) {
		f.addSchema(path, choice, isResult)
	}
	f.addSchema(path+"[]", s.Items, isResult)
	f.addSchema(path+".*", s.AdditionalProperties, isResult)
}

// compare returns the broken promises, and the facts that are not yet promised.
func (f facts) compare(promised facts) (broken, added []string) {
	for fact := range promised {
		if !f[fact] && !strings.Contains(fact, " "+demands+" ") {
			broken = append(broken, "gone: "+fact)
		}
	}
	for fact := range f {
		object, _, isDemand := strings.Cut(fact, " "+demands+" ")
		switch {
		case promised[fact]:
		case isDemand && promised[object+" object"]:
			broken = append(broken, "new: "+fact)
		default:
			added = append(added, fact)
		}
	}
	return slices.Sorted(slices.Values(broken)), slices.Sorted(slices.Values(added))
}

func (f facts) keepsPromises(t *testing.T, name string) {
	t.Helper()
	path, promised := filepath.Join(released, name), facts{}
	text, err := os.ReadFile(path)
	must(t, err)
	for line := range strings.Lines(string(text)) {
		promised.add(line)
	}
	broken, added := f.compare(promised)
	unlisted := unlistedBreaks(t, "../CHANGELOG.md", name, broken)
	switch {
	case len(unlisted) > 0:
		t.Errorf("this breaks programs that were written against a release. "+
			"If that is meant, put these lines under an upgrade step in CHANGELOG.md:\n%s", strings.Join(unlisted, "\n"))
	case *promise:
		must(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(maps.Keys(f)), "\n")+"\n"), 0o644))
	case len(added) > 0:
		t.Errorf("these are new; if they are to stay for good, run this test with -promise:\n%s", strings.Join(added, "\n"))
	}
}

// unlistedBreaks returns the line that a changelog lacks for each break of the promises in the named file.
func unlistedBreaks(t *testing.T, changelog, name string, broken []string) (lines []string) {
	t.Helper()
	output, err := exec.Command("../.ci/breaks", changelog).Output()
	must(t, err)
	listed := strings.Split(string(output), "\n")
	for _, fact := range broken {
		change := strings.TrimSuffix(name, ".txt") + ": " + fact
		if !slices.Contains(listed, change) {
			lines = append(lines, "  <!-- breaks: "+change+" -->")
		}
	}
	return lines
}

func TestOnlyAnUpgradeStepOfTheNewestReleaseExcusesABreak(t *testing.T) {
	t.Parallel()
	const line = "  <!-- breaks: flags: gone: drover --old -->\n"
	const steps = "## Unreleased\n\n### Upgrade steps\n\n"
	const step = "- Use `--new`,\n  not `--old`.\n"
	for text, isExcused := range map[string]bool{
		steps + step + line:                      true,
		steps + step:                             false,
		steps + line:                             false,
		steps + step + "\n### Other\n" + line:    false,
		steps + "## 1.0\n" + steps + step + line: false,
		"## Unreleased\n\n### What you gain\n\n" + step + line:      false,
		steps + step + strings.Replace(line, "--old", "--older", 1): false,
		steps + step + strings.Replace(line, "flags", "tools", 1):   false,
	} {
		changelog := filepath.Join(t.TempDir(), "CHANGELOG.md")
		must(t, os.WriteFile(changelog, []byte(text), 0o600))
		unlisted := unlistedBreaks(t, changelog, "flags.txt", []string{"gone: drover --old"})
		equal(t, "whether the break is excused by\n"+text, len(unlisted) == 0, isExcused)
	}
}

func TestOnlyAdditionsKeepPromises(t *testing.T) {
	t.Parallel()
	promised := facts{"a object": true, "a.x string": true, "a demands x": true}
	for _, c := range []struct{ schema, broken string }{
		{`{"type": "object", "properties": {"x": {"type": ["string", "null"]}, "y": {"type": "object", "required": ["z"]}}}`, ""},
		{`{"type": "object", "properties": {"x": {"type": "integer"}}}`, "gone: a.x string"},
		{`{"type": "object", "properties": {"x": {"type": "string"}}, "required": ["y"]}`, "new: a demands y"},
	} {
		now := facts{}
		now.addSchema("a", schemaIn(t, c.schema), false)
		broken, _ := now.compare(promised)
		equal(t, "what breaks with "+c.schema, strings.Join(broken, ", "), c.broken)
	}
}

func schemaIn(t *testing.T, text string) (schema *jsonschema.Schema) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &schema))
	return schema
}

func TestReleasedRoutesStay(t *testing.T) {
	type reference struct {
		Name string `json:"$ref"`
	}
	type body struct {
		Content map[string]struct{ Schema *jsonschema.Schema }
	}
	var document struct {
		Paths map[string]map[string]struct {
			Parameters  []reference
			RequestBody body
			Responses   map[string]body
		}
	}
	_, text := newBox(t).plainHTTP().do("GET /v1/openapi.json", "")
	must(t, json.Unmarshal([]byte(text), &document))
	now := facts{}
	for path, methods := range document.Paths {
		for method, route := range methods {
			now.add(path, method)
			for _, header := range route.Parameters {
				now.add("header", filepath.Base(header.Name))
			}
			for _, content := range route.RequestBody.Content {
				now.addSchema(path+" arguments", content.Schema, false)
			}
			for format, content := range route.Responses["200"].Content {
				now.add(path, "returns", format)
				now.addSchema(path+" result", content.Schema, true)
			}
			now.addSchema("refusal", route.Responses["default"].Content["application/json"].Schema, true)
		}
	}
	now.keepsPromises(t, "routes.txt")
}

func TestReleasedToolsStay(t *testing.T) {
	now := facts{}
	for _, tool := range newBox(t).mcp().tools() {
		now.addSchema(tool.Name, schemaIn(t, string(tool.InputSchema)), false)
	}
	now.keepsPromises(t, "tools.txt")
}

func TestReleasedSettingsStay(t *testing.T) {
	now := facts{}
	now.addSchema("config", schemaIn(t, newBox(t).cli("config", "schema").stdout), false)
	now.keepsPromises(t, "settings.txt")
}

func TestReleasedFlagsStay(t *testing.T) {
	b, now := newBox(t), facts{}
	flagLine := regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S)?`)
	var visit func(command ...string)
	visit = func(command ...string) {
		name, help := spaced(append([]string{"drover"}, command...)...), b.cli(append([]string{"help"}, command...)...).stdout
		section := func(title string) string {
			_, rest, _ := strings.Cut(help, "\n"+title+":\n")
			lines, _, _ := strings.Cut(rest, "\n\n")
			return lines
		}
		now.add(name)
		for _, found := range flagLine.FindAllStringSubmatch(section("Flags"), -1) {
			value := map[bool]string{true: "VALUE"}[found[3] != ""]
			for _, spelling := range strings.Fields(found[1] + " " + found[2]) {
				now.add(name, spelling, value)
			}
		}
		for line := range strings.Lines(section("Available Commands")) {
			visit(append(slices.Clone(command), strings.Fields(line)[0])...)
		}
	}
	visit()
	now.keepsPromises(t, "flags.txt")
}
