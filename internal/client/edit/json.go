package edit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/titanous/json5"

	"github.com/drover/drover/internal/config"
)

// maxDepth is far above any settings, and keeps a file of brackets from using up the stack.
const maxDepth = 1000

type jsonDocument struct {
	text   string
	tokens [][2]int
	root   *node
	err    error
}

// node is a member of an object or an item of a list. Its positions are indexes of tokens.
type node struct {
	name     string
	first    int // the token of its name, or of its value if it has no name
	open     int // the first token of its value
	last     int // the last token of its value
	children []*node
}

// JSON returns a document in JSON5, and so also in JSON with or without comments. It adds plain JSON.
func JSON(text string) Document {
	d := &jsonDocument{}
	d.parse(text)
	if d.err == nil && d.root == nil { // the text is empty, or has only comments
		d.parse(strings.TrimLeft(strings.TrimRight(text, "\n")+"\n{}\n", "\n"))
	}
	if d.err == nil && d.token(0) != "{" {
		d.err = errors.New("it holds no object in { }")
	}
	return d
}

func (d *jsonDocument) parse(text string) {
	d.text = text
	d.tokens, d.err = config.Tokens(text)
	if len(d.tokens) > 0 {
		d.root = d.value(0, 0)
	}
}

func (d *jsonDocument) token(i int) string {
	if i >= len(d.tokens) {
		return ""
	}
	return d.text[d.tokens[i][0]:d.tokens[i][1]]
}

func (d *jsonDocument) start(token int) int { return d.tokens[token][0] }
func (d *jsonDocument) end(token int) int   { return d.tokens[token][1] }

// value parses the value that starts at the token with the index at.
func (d *jsonDocument) value(at, depth int) *node {
	n := &node{first: at, open: at, last: at}
	bracket := d.token(at)
	if depth > maxDepth {
		d.err = fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	if bracket != "{" && bracket != "[" {
		return n
	}
	n.last++
	for d.err == nil && d.token(n.last) != "}" && d.token(n.last) != "]" {
		name := strconv.Itoa(len(n.children))
		open := n.last
		if bracket == "{" {
			name = d.token(n.last)
			open = n.last + 2 // past the name and its colon
			if strings.ContainsAny(name, `"'`) {
				d.err = json5.Unmarshal([]byte(name), &name)
			}
		}
		child := d.value(open, depth+1)
		child.name = name
		child.first = n.last
		n.children = append(n.children, child)
		n.last = child.last + 1
		if d.token(n.last) == "," {
			n.last++
		}
	}
	return n
}

// walk returns the nodes from the root towards a path, and the names that it did not reach.
func (d *jsonDocument) walk(path string) (line []*node, rest []string) {
	line, rest = []*node{d.root}, strings.Split(path, ".")
	for ; len(rest) > 0; rest = rest[1:] {
		var found *node
		for _, child := range line[len(line)-1].children {
			if child.name == rest[0] {
				found = child // of two with one name, the last counts
			}
		}
		if found == nil {
			break
		}
		line = append(line, found)
	}
	return line, rest
}

func (d *jsonDocument) Get(path string, into any) bool {
	if d.err != nil {
		return false
	}
	line, rest := d.walk(path)
	n := line[len(line)-1]
	if len(rest) > 0 || d.token(n.open) == "null" {
		return false
	}
	var bare []byte
	for i := n.open; i <= n.last; i++ {
		bare = append(append(bare, d.token(i)...), ' ')
	}
	return json5.Unmarshal(bare, into) == nil
}

func (d *jsonDocument) Set(path string, value any) {
	if d.err != nil || holds(d, path, value) {
		return
	}
	line, rest := d.walk(path)
	n := line[len(line)-1]
	within := func(names []string) any {
		nested := value
		for _, name := range slices.Backward(names) {
			nested = map[string]any{name: nested}
		}
		return nested
	}
	switch {
	case len(rest) == 0, d.token(n.open) == "null":
		d.splice(d.start(n.open), d.end(n.last), encode(within(rest), d.margin(n.first), d.step(line[len(line)-2])))
	case d.token(n.open) == "{":
		d.insert(n, encode(rest[0], "", "")+": ", within(rest[1:]))
	default:
		d.err = fmt.Errorf("%s is not an object in { }", strings.TrimSuffix(path, "."+strings.Join(rest, ".")))
	}
}

func (d *jsonDocument) Append(path string, items ...any) {
	for _, item := range items {
		if !Has(d, path) {
			d.Set(path, []any{item})
		} else if line, _ := d.walk(path); d.token(line[len(line)-1].open) == "[" {
			d.insert(line[len(line)-1], "", item)
		} else {
			d.err = fmt.Errorf("%s is not a list in [ ]", path)
		}
	}
}

// insert adds a last child, in the layout of the others, and after any comment on the one before.
func (d *jsonDocument) insert(parent *node, label string, value any) {
	closing := d.start(parent.last)
	at := len(strings.TrimRight(d.text[:closing], " \t\n"))
	step := d.step(parent)
	gap := d.text[at:closing]
	margin := d.margin(parent.open) + step
	comma := ""
	if d.token(parent.last-1) == "," {
		comma = ","
	}
	var previous *node
	if len(parent.children) > 0 {
		previous = parent.children[len(parent.children)-1]
		margin = d.margin(previous.first)
	} else if !strings.Contains(gap, "\n") {
		gap = "\n" + d.margin(parent.open)
	}
	lead := "\n" + margin
	if step == "" {
		lead = " "
	}
	added := lead + label + encode(value, margin, step) + comma + gap
	if previous == nil || comma != "" {
		d.splice(at, closing, added)
	} else {
		d.splice(d.end(previous.last), closing, ","+d.text[d.end(previous.last):at]+added)
	}
}

// step is one level of the file's indentation, or "" if a container has its children on one line.
func (d *jsonDocument) step(container *node) string {
	if len(container.children) > 0 && !strings.Contains(d.text[d.start(container.open):d.start(container.last)], "\n") {
		return ""
	}
	return cmp.Or(d.margin(1), "  ")
}

// margin is the indentation of a token's line.
func (d *jsonDocument) margin(token int) string {
	line := d.text[lineStart(d.text, d.start(token)):]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func (d *jsonDocument) Remove(path string) {
	if d.err != nil {
		return
	}
	line, rest := d.walk(path)
	if len(rest) > 0 {
		return
	}
	for len(line) > 2 && d.holdsOnly(line[len(line)-2], line[len(line)-1]) {
		line = line[:len(line)-1]
	}
	parent, n := line[len(line)-2], line[len(line)-1]
	if d.holdsOnly(parent, n) {
		d.splice(d.end(parent.open), d.start(parent.last), "")
		return
	}
	from, to := d.start(n.first), d.end(n.last)
	hasComma := d.token(n.last+1) == ","
	if hasComma {
		if comment := d.text[to:d.start(n.last+1)]; !isBlank(comment) {
			d.splice(from, d.end(n.last+1), comment)
			return
		}
		to = d.end(n.last + 1)
	}
	start, end := lineStart(d.text, from), lineEnd(d.text, to)
	switch {
	case isBlank(d.text[start:from]) && isBlank(d.text[to:end]): // the value has its lines to itself
		from, to = start, end
	case hasComma && d.token(n.last+2) != d.token(parent.last): // another value follows
		to = len(d.text) - len(strings.TrimLeft(d.text[to:], " "))
	default:
		from = len(strings.TrimRight(d.text[:from], " "))
	}
	if comma := n.first - 1; !hasComma && d.token(comma) == "," {
		d.splice(d.start(comma), to, d.text[d.end(comma):from])
	} else {
		d.splice(from, to, "")
	}
}

// holdsOnly reports whether a container has nothing but one child, not even a comment.
func (d *jsonDocument) holdsOnly(parent, child *node) bool {
	around := d.text[d.end(parent.open):d.start(child.first)] + d.text[d.end(child.last):d.start(parent.last)]
	return isBlank(strings.Replace(around, ",", "", 1))
}

func (d *jsonDocument) splice(from, to int, text string) {
	d.parse(d.text[:from] + text + d.text[to:])
}

func (d *jsonDocument) HasComments() bool {
	slashes := strings.Count(d.text, "/")
	for i := range d.tokens {
		slashes -= strings.Count(d.token(i), "/")
	}
	return slashes > 0
}

func (d *jsonDocument) Text() (string, error) { return d.text, d.err }
