package output

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover/drover/internal/spool"
)

const (
	// Of a longer raw line, only this much on each side of the clue is judged.
	clueReach = 512
	// Memory is bounded by the kinds kept for each rank, and the examples for each kind.
	maxKinds    = 512
	maxExamples = 8
	// A kind that is this frequent is more likely noise than the cause.
	frequent = 20

	maxQuoteChars = 300
	maxDetail     = 4
	// Weak lines are quoted only if there is nothing better, and then only a few.
	maxWeak = 5
)

// finding is a line that looks like an error.
type finding struct {
	text string
	line int64 // from 0
	end  int64 // offset after it
	kind *errorKind
}

// errorKind is the lines that differ only in names and numbers.
type errorKind struct {
	rank     rank
	count    int64
	examples []finding
}

// findings is what a search for errors met.
type findings struct {
	kinds   map[uint64]*errorKind
	perRank [certain + 1]int
	end     int64          // of the search
	missing spool.Position // the bytes and lines in gaps
	gapsEnd int64

	cleaner scanner
	text    []byte
}

// findErrors searches raw bytes for clues, and cleans and judges only the lines that have one.
func findErrors(log *spool.Log, at spool.Position, end int64) (*findings, error) {
	f := &findings{kinds: map[uint64]*errorKind{}, end: end}
	r := newReader(log, at.Byte, end)
	for r.off < end && r.err == nil {
		data := r.peek(r.blockSize)
		if len(data) == 0 && r.skipGap() {
			var after spool.Position
			after, r.err = locate(log, r.off)
			f.missing.Byte += after.Byte - at.Byte
			f.missing.Line += after.Line - at.Line
			at, f.gapsEnd = after, r.off
			continue
		}
		if len(data) == r.blockSize {
			// Leave an unfinished line, or at least an unfinished word, for the next block.
			near := len(data) - 2*clueReach
			cut := bytes.LastIndexByte(data[near:], '\n')
			if cut < 0 {
				cut = bytes.LastIndexAny(data[near:], " \r")
			}
			data = data[:near+cut+1]
		}
		at = f.search(data, at)
		r.skip(len(data))
	}
	return f, r.err
}

func (f *findings) search(data []byte, at spool.Position) spool.Position {
	table := clues()
	for {
		clue := table.index(data)
		if clue < 0 {
			return at.After(data)
		}
		start, end := max(clue-clueReach, 0), min(clue+clueReach, len(data))
		if i := bytes.IndexByte(data[clue:end], '\n'); i >= 0 {
			end = clue + i + 1
		}
		start += bytes.LastIndexByte(data[start:clue], '\n') + 1
		if start > 0 && data[start-1] != '\n' {
			start = clue - clueReach/8
			start += bytes.IndexAny(data[start:clue], " \r") + 1
		}
		at = at.After(data[:start])
		f.judge(data[start:end], at)
		at, data = at.After(data[start:end]), data[end:]
	}
}

func (f *findings) judge(raw []byte, at spool.Position) {
	text := bytes.TrimRight(raw, "\r\n")
	if plainPrefix(text, '\t') < len(text) {
		f.text = f.cleaner.appendClean(f.text[:0], text)
		text = f.text
	}
	rank := rankOf(text)
	if rank == harmless || bytes.IndexByte(text, '\n') >= 0 { // only binary data adds a line
		return
	}
	key := shapeOf(text) + uint64(rank)
	kind := f.kinds[key]
	if kind == nil {
		if f.perRank[rank] == maxKinds {
			return
		}
		kind = &errorKind{rank: rank}
		f.kinds[key] = kind
		f.perRank[rank]++
	}
	kind.count++
	isKnown := func(e finding) bool { return e.text == string(text) }
	if len(kind.examples) < maxExamples && !slices.ContainsFunc(kind.examples, isKnown) {
		kind.examples = append(kind.examples, finding{string(text), at.Line, at.Byte + int64(len(raw)), kind})
	}
}

func (k *errorKind) priority() int {
	if k.count >= frequent {
		return 2*int(k.rank) - 3
	}
	return 2 * int(k.rank)
}

// best orders the findings: one of each kind, the likeliest cause first, and then further examples.
func (f *findings) best() (ordered []finding) {
	var kinds []*errorKind
	onlyWeak := f.perRank[weak] == len(f.kinds)
	for _, kind := range f.kinds {
		if kind.rank > weak || onlyWeak {
			kinds = append(kinds, kind)
		}
	}
	slices.SortFunc(kinds, func(a, b *errorKind) int {
		return cmp.Or(cmp.Compare(b.priority(), a.priority()), cmp.Compare(a.examples[0].end, b.examples[0].end))
	})
	if onlyWeak {
		kinds = kinds[:min(len(kinds), maxWeak)]
	}
	for i := range maxExamples {
		for _, kind := range kinds {
			if i == 0 || i < len(kind.examples) && kind.count < frequent && !onlyWeak {
				ordered = append(ordered, kind.examples[i])
			}
		}
	}
	return ordered
}

// quotation is numbered lines, as grep -n shows them.
type quotation struct {
	text  string
	chars int
	end   int64 // offset after the last of them
}

// quote fills budget with the best findings, and then with the lines that explain them.
func (f *findings) quote(log *spool.Log, budget int) (q quotation, err error) {
	var rows []row
	add := func(line, end int64, text string) bool {
		chars := utf8.RuneCountInString(text)
		if q.chars+chars > budget {
			return false
		}
		rows, q.chars, q.end = append(rows, row{line, text}), q.chars+chars, max(q.end, end)
		return true
	}
	var chosen []finding
	for _, e := range f.best() {
		label, alike := fmt.Sprintf("%d:", e.line+1), ""
		if more := e.kind.count - int64(len(e.kind.examples)); e.kind.count >= frequent {
			alike = fmt.Sprintf(" [and %d more like it]", e.kind.count-1)
		} else if more > 0 && e == e.kind.examples[0] {
			alike = fmt.Sprintf(" [and %d more like it]", more)
		}
		width := min(maxQuoteChars, budget-len(label+alike+"\n"))
		if width < len(ellipsis) || !add(e.line, e.end, label+shorten(e.text, width)+alike+"\n") {
			break
		}
		chosen = append(chosen, e)
	}
	for _, e := range chosen {
		details, err := f.details(log, e)
		if err != nil {
			return q, err
		}
		for i, p := range details {
			line := e.line + int64(i) + 1
			text := fmt.Sprintf("%d-%s\n", line+1, shorten(string(p.text), maxQuoteChars))
			if slices.ContainsFunc(rows, func(r row) bool { return r.line == line }) || !add(line, p.to, text) {
				break
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.line, b.line) })
	var text strings.Builder
	for _, r := range rows {
		text.WriteString(r.text)
	}
	q.text = text.String()
	return q, nil
}

// details returns the lines that continue a finding: those indented under it, or announced by a colon.
func (f *findings) details(log *spool.Log, e finding) (lines passage, err error) {
	if e.kind.rank == weak {
		return nil, nil
	}
	s := newScanner(log, e.end-1, min(e.end+maxDetail*2*clueReach, f.end), false)
	if p, _ := s.next(); p.kind != endOfLine || p.to != e.end {
		return nil, s.err
	}
	announced := strings.HasSuffix(e.text, ":")
	for len(lines) < maxDetail {
		p, _ := s.next()
		p.text = bytes.Clone(bytes.TrimRight(p.text, " \n"))
		// Compilers put a line number in the margin of the source that they show.
		inMargin := bytes.HasPrefix(bytes.TrimLeft(p.text, "0123456789 "), []byte("|"))
		if p.kind != endOfLine || len(p.text) == 0 || !announced && !inMargin && indent(string(p.text)) <= indent(e.text) {
			break
		}
		lines, announced = append(lines, p), false
	}
	return lines, s.err
}

func indent(text string) int { return len(text) - len(strings.TrimLeft(text, " \t")) }

const ellipsis = "[...]"

// shorten keeps the start and end of text, in at most width characters.
func shorten(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	room := width - len(ellipsis)
	return string(firstChars([]byte(text), room-room/3)) + ellipsis + string(lastChars([]byte(text), room/3))
}
