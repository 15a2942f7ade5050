package edit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func textOf(t rapid.TB, d Document) string {
	t.Helper()
	text, err := d.Text()
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return text
}

// Each edit follows the file's layout, and Remove takes it back to the byte.
func TestSetAndRemove(t *testing.T) {
	for _, c := range []struct {
		name          string
		open          func(string) Document
		before, after string
	}{
		{"an empty object", JSON, "{}\n", "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n"},
		{"tabs", JSON, "{\n\t\"x\": 0\n}", "{\n\t\"x\": 0,\n\t\"a\": {\n\t\t\"b\": 1\n\t}\n}"},
		{"one line", JSON, `{"a": {"x": "//"}}`, `{"a": {"x": "//", "b": 1}}`},
		{"a comment on the last line", JSON, "{a: {\n  x: 0 // mine\n}}", "{a: {\n  x: 0, // mine\n  \"b\": 1\n}}"},
		{"trailing commas", JSON, "{'a': {\n  x: 0,\n  /* end */\n},}", "{'a': {\n  x: 0,\n  /* end */\n  \"b\": 1,\n},}"},
		{"only a comment within", JSON, "{\n  a: {\n    // none\n  }\n}", "{\n  a: {\n    // none\n    \"b\": 1\n  }\n}"},
		{"a repeated name", JSON, `{"a": 0, "a": {"x": 0}}`, `{"a": 0, "a": {"x": 0, "b": 1}}`},
		{"a table", TOML, "[a] # mine\nx = [\n 0, # too\n]\n\n# next\n[c]\n", "[a] # mine\nx = [\n 0, # too\n]\nb = 1\n\n# next\n[c]\n"},
		{"dotted keys", TOML, "a.x = 0\n[c]\n", "a.x = 0\na.b = 1\n[c]\n"},
		{"a header within a string", TOML, "[a]\nx = '''\n[c]\n'''\n", "[a]\nx = '''\n[c]\n'''\nb = 1\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := c.open(c.before)
			for range 2 {
				if d.Set("a.b", 1); textOf(t, d) != c.after {
					t.Fatalf("Set gave %q, want %q", textOf(t, d), c.after)
				}
			}
			if d.Remove("a.b"); textOf(t, d) != c.before {
				t.Errorf("Remove gave %q, want %q", textOf(t, d), c.before)
			}
		})
	}
}

func TestTOMLTablesAndLists(t *testing.T) {
	const other = "x = 0\n"
	d := TOML(other + "\n[\"a\".b.env]\nK = 'v'\n")
	d.Set("a.b.list", []string{"one"})
	d.Append("a.b.list", "two \"2\"")
	d.Set("a.b.env.K", "w")
	var got struct {
		List []string
		Env  map[string]string
	}
	if d.Get("a.b", &got); fmt.Sprint(got) != `{[two "2" one] map[K:w]}` {
		t.Errorf("got %v from:\n%s", got, textOf(t, d))
	}
	if d.Remove("a.b"); textOf(t, d) != other {
		t.Errorf("Remove left %q", textOf(t, d))
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for cause, d := range map[string]Document{
		"line 2, column 3":                  JSON("{\n  ]"),
		"holds no object":                   JSON("[]"),
		"a is not an object":                JSON(`{"a": []}`),
		"a.b is not a list":                 JSON(`{"a": {"b": 1}}`),
		"nested more than":                  JSON(`{"a":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + "}"),
		"line 2, column 5":                  TOML("x = 1\ny = ?"),
		"a is not written as a table with ": TOML("a = {x = 1}"),
	} {
		d.Append("a.b", 1)
		if _, err := d.Text(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// However a file is laid out, an edit changes its one value and keeps every comment.
func TestJSONEditsKeepTheRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		comments := 0
		gap := func() string {
			text := rapid.SampledFrom([]string{"", "", " ", "\n", "\n\t", " /* note, } */", " // note ]\n", "\n  // note\n  "}).Draw(t, "gap")
			comments += strings.Count(text, "note")
			return text
		}
		text, want := gap()+"{list:["+gap(), []int{}
		for i := range rapid.IntRange(1, 3).Draw(t, "items") {
			if i > 0 {
				text += "," + gap()
			}
			text, want = text+fmt.Sprint(i)+gap(), append(want, i)
		}
		if rapid.Bool().Draw(t, "trailing comma") {
			text += "," + gap()
		}
		d := JSON(text + "]" + gap() + "}" + gap())
		d.Append("list", 9)
		d.Set("more.deep", true)
		gone := rapid.IntRange(0, len(want)).Draw(t, "removed")
		d.Remove(fmt.Sprint("list.", gone))
		want = append(want, 9)
		want = append(want[:gone], want[gone+1:]...)
		if after := textOf(t, d); !holds(d, "list", want) || !holds(d, "more.deep", true) || strings.Count(after, "note") != comments {
			t.Fatalf("want %v and %d comments in:\n%s", want, comments, after)
		}
	})
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	for name, c := range map[string]struct{ saved, written string }{
		"CRLF":    {"a\r\n", "a\r\nb\r\n"},
		"BOM":     {"\ufeffa\n", "a\nb\n"},
		"UTF-16":  {"\xff\xfea\x00\n\x00", "a\nb\n"},
		"Latin-1": {"\xe9\n", "\xe9\nb\n"},
	} {
		target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
		if os.WriteFile(target, []byte(c.saved), 0o600) != nil || os.Chmod(target, 0o664) != nil || os.Symlink(target, link) != nil {
			t.Fatal("cannot make the file")
		}
		file, err := Read(link)
		if err == nil {
			err = file.Write(file.Text + "b\n")
		}
		written, _ := os.ReadFile(target)
		if info, _ := os.Stat(target); err != nil || string(written) != c.written || info.Mode() != 0o664 {
			t.Errorf("%s: wrote %q with mode %v (%v), want %q", name, written, info.Mode(), err, c.written)
		}
	}
}
