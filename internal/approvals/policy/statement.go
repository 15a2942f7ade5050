package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	unknownSyntax = "this syntax is not judged"
	evaluates     = "arithmetic on anything but plain numbers can run commands"
)

func (j *judge) statements(lists ...[]*syntax.Stmt) {
	for _, list := range lists {
		for _, statement := range list {
			j.statement(statement)
		}
	}
}

func (j *judge) statement(s *syntax.Stmt) {
	if s == nil {
		return
	}
	switch c := s.Cmd.(type) {
	case nil:
		if j.isZsh() {
			j.miss(s, "zsh runs a program for a redirection that has no command")
		}
	case *syntax.CallExpr:
		j.call(c)
	case *syntax.DeclClause:
		j.declaration(c)
	case *syntax.BinaryCmd:
		j.statement(c.X)
		j.statement(c.Y)
	case *syntax.Block:
		j.statements(c.Stmts)
	case *syntax.Subshell:
		j.statements(c.Stmts)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			j.statements(c.Cond, c.Then)
		}
	case *syntax.WhileClause:
		j.statements(c.Cond, c.Do)
	case *syntax.ForClause:
		if loop, ok := c.Loop.(*syntax.WordIter); ok {
			j.miss(loop.Name, j.variableHazard(loop.Name.Value))
			j.words(loop.Items)
		} else {
			j.miss(c.Loop, evaluates)
		}
		j.statements(c.Do)
	case *syntax.CaseClause:
		j.word(c.Word)
		for _, item := range c.Items {
			j.words(item.Patterns)
			j.statements(item.Stmts)
		}
	case *syntax.FuncDecl:
		j.function(c)
	case *syntax.TimeClause:
		j.statement(c.Stmt)
	case *syntax.TestClause:
		j.test(c.X)
	case *syntax.ArithmCmd:
		j.arithmetic(c, c.X)
	default:
		j.miss(c, unknownSyntax)
	}
	for _, redirection := range s.Redirs {
		j.redirection(redirection)
	}
}

// function judges a function's definition. Later calls of it are admitted, but
// recursive ones are not. Its name must be no program's, so that a call runs
// nothing if the definition was skipped.
func (j *judge) function(f *syntax.FuncDecl) {
	name := f.Name.Value
	p, why := j.locate(name)
	isCommand := why != "" || p.path != "" || j.isBuiltin(name) || slices.Contains(j.functions, name)
	isShellHook := name == "chpwd" || strings.HasPrefix(name, "command_not_found") ||
		strings.HasPrefix(name, "TRAP") || strings.HasPrefix(name, "zsh")
	switch {
	case !syntax.ValidName(name) || isCommand:
		j.miss(f.Name, "the function may take the place of another command")
	case isShellHook:
		j.miss(f.Name, "the shell calls a function of this name by itself")
	}
	j.statement(f.Body)
	j.functions = append(j.functions, name)
}

func (j *judge) assignment(a *syntax.Assign) {
	if a.Index != nil || a.Array != nil {
		j.miss(a, "the subscripts of an array can run commands")
	} else {
		j.miss(a, j.variableHazard(a.Name.Value))
	}
	j.word(a.Value)
}

// declaration judges export, declare, local and the like. No option is admitted,
// since options create name references, integers and functions, which the shell evaluates.
func (j *judge) declaration(d *syntax.DeclClause) {
	args := []arg{{text: d.Variant.Value, known: true}}
	for _, a := range d.Args {
		if a.Name == nil {
			j.miss(d, "it has an option or a computed name")
			return
		}
		// A computed value that turns out to be in parentheses is read as an array's.
		if value := j.text(a); d.Variant.Value != "export" && strings.ContainsAny(value, "$`(") {
			j.miss(a, "its value may be evaluated; assign it in a command of its own")
		}
		j.assignment(a)
		text := j.text(a)
		args = append(args, arg{text: text, known: !strings.ContainsAny(text, "$`'\"\\~{")})
	}
	j.record(d, args, j.byRules(&program{name: d.Variant.Value}, args))
}

func (j *judge) test(expression syntax.TestExpr) {
	switch t := expression.(type) {
	case *syntax.Word:
		j.word(t)
	case *syntax.ParenTest:
		j.test(t.X)
	case *syntax.UnaryTest:
		if t.Op == syntax.TsVarSet || t.Op == syntax.TsRefVar || t.Op == syntax.TsFdTerm && j.isZsh() {
			j.miss(t, "it evaluates its operand")
		}
		j.test(t.X)
	case *syntax.BinaryTest:
		switch t.Op {
		case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
			x, _ := t.X.(*syntax.Word)
			y, _ := t.Y.(*syntax.Word)
			if x == nil || y == nil || !isNumber(x) || !isNumber(y) {
				j.miss(t, evaluates)
			}
		}
		if t.Op == syntax.TsReMatch && strings.ContainsAny(j.text(t.Y), ";&<>#\n") {
			j.miss(t, "shells differ on where this regexp ends")
		}
		j.test(t.X)
		j.test(t.Y)
	default:
		j.miss(t, unknownSyntax)
	}
}

func (j *judge) redirection(r *syntax.Redirect) {
	if r.N != nil && !isDigits(r.N.Value) {
		j.miss(r, "it assigns a variable")
	}
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		j.hereDocument(r)
		return
	}
	target := j.word(r.Word)
	isDescriptor := target.known && (isDigits(target.text) || target.text == "-")
	switch r.Op {
	case syntax.WordHdoc:
	case syntax.RdrIn:
		_, isPipe := r.Word.Parts[0].(*syntax.ProcSubst)
		if !isPipe && (target.mayStartWith("/dev/tcp/") || target.mayStartWith("/dev/udp/")) {
			j.miss(r, "it may open a network connection")
		}
	case syntax.DplIn:
		if !isDescriptor {
			j.miss(r, unknownSyntax)
		}
	default:
		// /dev/stdout is opened anew, for writing, even if it is a file that was opened for reading.
		isOwnOutput := (target.is("/dev/stdout") || target.is("/dev/stderr")) && !strings.Contains(j.Line, "<")
		if !target.is("/dev/null") && !isOwnOutput && (r.Op != syntax.DplOut || !isDescriptor) {
			j.miss(r, "it writes a file")
		}
	}
}

// hereDocument judges a here-document. It admits only the forms for which the
// parser and every shell agree on where the document ends.
func (j *judge) hereDocument(r *syntax.Redirect) {
	written := j.text(r.Word)
	delimiter := strings.Trim(written, `'"\`)
	isQuoted := written != delimiter
	if strings.Trim(delimiter, nameCharacters+"-.") != "" || delimiter == "" ||
		!slices.Contains([]string{delimiter, `\` + delimiter, `'` + delimiter + `'`, `"` + delimiter + `"`}, written) {
		j.miss(r.Word, "the here-document's delimiter is not a plain word")
		return
	}
	if r.Hdoc == nil {
		return
	}
	start := int(r.Hdoc.Pos().Offset())
	if strings.Count(j.Line[r.OpPos.Offset():start], "\n") != 1 {
		j.miss(r.Word, "the here-document does not start on the next line")
	}
	body := strings.TrimSuffix(j.text(r.Hdoc), delimiter)
	for line := range strings.Lines(body) {
		if strings.HasPrefix(strings.TrimLeft(line, "\t"), delimiter) {
			j.miss(r.Word, "a line of the here-document starts like its end")
		}
	}
	if !isQuoted {
		j.quoted(r.Hdoc.Parts, &argBuilder{})
	}
}
