package policy

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// arg is what can be known of a word's value without running the shell.
type arg struct {
	// text is its value if that is known, and else the start of it.
	text  string
	known bool
	// many says that the word may expand to any number of words.
	many bool
	// loose says that those words may start with anything, not only with text.
	loose bool
}

func (a arg) is(text string) bool { return a.known && a.text == text }

func (a arg) mayStartWith(prefix string) bool {
	return a.loose || strings.HasPrefix(a.text, prefix) || !a.known && strings.HasPrefix(prefix, a.text)
}

func literal(args []arg) (texts []string, known bool) {
	for _, a := range args {
		if !a.known {
			return nil, false
		}
		texts = append(texts, a.text)
	}
	return texts, true
}

// argBuilder collects an arg from the parts of a word. Its text stops at the first part that is computed.
type argBuilder struct {
	text                  []byte
	computed, many, loose bool
}

func (r *argBuilder) add(text string) {
	if !r.computed {
		r.text = append(r.text, text...)
	}
}

func (j *judge) words(words []*syntax.Word) []arg {
	args := make([]arg, len(words))
	for i, word := range words {
		args[i] = j.word(word)
	}
	return args
}

// word judges what expanding a word does, and returns what is known of its value.
func (j *judge) word(w *syntax.Word) arg {
	if w == nil {
		return arg{known: true}
	}
	var r argBuilder
	for i, part := range w.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			j.unquoted(w, i, &r)
		case *syntax.SglQuoted:
			r.computed = r.computed || p.Dollar && strings.Contains(p.Value, `\`)
			r.add(p.Value)
		case *syntax.DblQuoted:
			if p.Dollar {
				j.miss(p, "its translation can run commands")
			}
			j.quoted(p.Parts, &r)
		default:
			j.expansion(w.Parts, i)
			r.computed = true
			r.many = true
			r.loose = true
		}
	}
	return arg{text: string(r.text), known: !r.computed, many: r.many, loose: r.loose}
}

func (j *judge) unquoted(w *syntax.Word, part int, r *argBuilder) {
	text := w.Parts[part].(*syntax.Lit).Value
	j.unparsed(w.Parts, part, false)
	if rest, isHome := strings.CutPrefix(text, "~/"); isHome && part == 0 && j.Env.Get("HOME") != "" {
		r.add(strings.TrimSuffix(j.Env.Get("HOME"), "/") + "/")
		text = rest
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
		case (c == '{' || c == '}') && j.isZsh() && j.text(w) != "{}":
			j.miss(w, "zsh may take a brace in a word for that of a block")
			r.computed = true
			return
		case c == '*', c == '?', c == '[' && j.text(w) != "[", c == '{' && mayExpandBraces(j.text(w)):
			r.computed, r.many = true, true
		case c == '~' && (len(r.text) == 0 || i > 0 && (text[i-1] == '=' || text[i-1] == ':')),
			c == '=' && j.isZsh() && len(r.text) == 0 && len(j.text(w)) > 1:
			r.computed = true
		}
		r.add(text[i : i+1])
	}
}

// mayExpandBraces reports whether a word with a brace may be a list, as in {a,b},
// or a range, as in {1..3}.
func mayExpandBraces(word string) bool {
	return strings.Contains(word, ",") || strings.Contains(word, "..")
}

// quoted reads the inside of double quotes or of a here-document.
func (j *judge) quoted(parts []syntax.WordPart, r *argBuilder) {
	for n, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			j.expansion(parts, n)
			r.computed = true
			if _, isParameter := part.(*syntax.ParamExp); isParameter && strings.Contains(j.text(part), "@") {
				r.many, r.loose = true, true
			}
			continue
		}
		j.unparsed(parts, n, true)
		for i, text := 0, lit.Value; i < len(text); i++ {
			if text[i] == '\\' && i+1 < len(text) && strings.IndexByte("$`\"\\", text[i+1]) >= 0 {
				i++
			}
			r.add(text[i : i+1])
		}
	}
}

// unparsed looks for an expansion in what the parser took for plain text.
func (j *judge) unparsed(parts []syntax.WordPart, n int, isQuoted bool) {
	lit := parts[n].(*syntax.Lit)
	afterDollar := "({["
	if j.Shell != "bash" {
		afterDollar += "~=^+'"
	}
	for i, text := 0, lit.Value; i < len(text); i++ {
		next := byte(' ')
		if end := int(lit.End().Offset()); i+1 < len(text) {
			next = text[i+1]
		} else if end < len(j.Line) {
			next = j.Line[end]
		}
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '`',
			c == '$' && strings.IndexByte(afterDollar, next) >= 0,
			!isQuoted && (c == '<' || c == '>') && next == '(':
			j.miss(lit, "the shell may expand this")
			return
		}
	}
}

func (j *judge) expansion(parts []syntax.WordPart, n int) {
	switch p := parts[n].(type) {
	case *syntax.CmdSubst:
		// A shell finds the closing backquote first, and reads quotes and comments afterwards.
		if text := j.text(p); p.TempFile || p.ReplyVar ||
			p.Backquotes && (strings.ContainsAny(text, "\\#<\n") || strings.Count(text, "`") != 2) {
			j.miss(p, "shells differ on how to read this; use $(...)")
		}
		j.statements(p.Stmts)
	case *syntax.ProcSubst:
		j.statements(p.Stmts)
	case *syntax.ArithmExp:
		j.arithmetic(p, p.X)
	case *syntax.ParamExp:
		j.parameter(p)
		if rest := j.Line[min(int(p.End().Offset()), len(j.Line)):]; j.isZsh() && p.Short {
			// In zsh, $#name[...] is one expansion, and so is $name:modifier.
			rest = strings.TrimLeft(rest, nameCharacters)
			hasModifier := len(rest) > 1 && rest[0] == ':' && strings.IndexByte("FWfgsw&", rest[1]) >= 0
			if strings.HasPrefix(rest, "[") || hasModifier {
				j.miss(p, "zsh evaluates the subscript or modifier that follows")
			}
		}
	default:
		j.miss(p, unknownSyntax)
	}
}

func (j *judge) parameter(p *syntax.ParamExp) {
	transforms := p.Exp != nil && p.Exp.Op == syntax.OtherParamOps // as in ${name@P}
	if p.Param == nil || p.Excl || p.Flags != nil || p.NestedParam != nil || transforms {
		j.miss(p, "it evaluates a variable's value")
		return
	}
	index, _ := p.Index.(*syntax.Word)
	isWholeArray := index != nil && (index.Lit() == "@" || index.Lit() == "*")
	if p.Index != nil && !isWholeArray {
		j.arithmetic(p, p.Index)
	}
	if p.Slice != nil {
		j.arithmetic(p, p.Slice.Offset)
		j.arithmetic(p, p.Slice.Length)
	}
	if p.Repl != nil {
		j.operand(p.Repl.Orig)
		j.operand(p.Repl.With)
	}
	if p.Exp != nil {
		if p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull {
			j.miss(p, j.variableHazard(p.Param.Value))
		}
		j.operand(p.Exp.Word)
	}
}

// operand judges the word in ${name:-word} and its kin, where the meaning of a quote depends on what is around it.
func (j *judge) operand(w *syntax.Word) {
	if w == nil {
		return
	}
	for n, part := range w.Parts {
		switch part.(type) {
		case *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			text := j.text(part)
			if _, isLit := part.(*syntax.Lit); !isLit {
				text = text[1 : len(text)-1]
			}
			if strings.ContainsAny(text, "'\"\\`$(){}") {
				j.miss(w, "shells differ on how to read this within ${...}")
			}
		default:
			j.expansion(w.Parts, n)
		}
	}
}

// arithmetic admits numbers only: a shell evaluates a variable's value, and runs the commands in its subscripts.
func (j *judge) arithmetic(within syntax.Node, expression syntax.ArithmExpr) {
	if !isConstant(expression) {
		j.miss(within, evaluates)
	}
}

func isConstant(expression syntax.ArithmExpr) bool {
	switch e := expression.(type) {
	case nil:
		return true
	case *syntax.BinaryArithm:
		return isConstant(e.X) && isConstant(e.Y)
	case *syntax.UnaryArithm:
		return isConstant(e.X)
	case *syntax.ParenArithm:
		return isConstant(e.X)
	case *syntax.Word:
		return isNumber(e)
	}
	return false
}

func isNumber(w *syntax.Word) bool {
	if p, ok := w.Parts[0].(*syntax.ParamExp); ok && len(w.Parts) == 1 {
		return p.Short && p.Index == nil && (p.Param.Value == "?" || p.Param.Value == "#")
	}
	return isDigits(w.Lit())
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
