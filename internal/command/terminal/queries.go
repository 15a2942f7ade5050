package terminal

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

const (
	terminator = "\x1b\\"
	// attributes claims a VT220 with ANSI colour.
	attributes = "\x1b[?62;22c"
)

func asksForCursor(kind tokenKind, s *sequence) bool {
	isStatusQuery := kind == tokenCSI && s.final == 'n' && s.inter == 0 && (s.prefix == 0 || s.prefix == '?')
	return isStatusQuery && s.param(0, 0) == 6
}

func cursorReport(s *sequence, row, col int) string {
	if s.prefix == '?' {
		return fmt.Sprintf("\x1b[?%d;%dR", row+1, col+1)
	}
	return fmt.Sprintf("\x1b[%d;%dR", row+1, col+1)
}

// answerTo returns the reply to a query that needs no screen, or "". Probes for
// what this terminal lacks (graphics, other key protocols) get silence, which is
// how programs expect a no. No reply is itself a query, so echoes cannot loop,
// and none repeats a program's text, so output cannot type commands.
func answerTo(kind tokenKind, s *sequence, modes modeSet, size Size) string {
	switch {
	case kind == tokenEsc && s.command == command{final: 'Z'}: // DECID
		return attributes
	case kind == tokenCSI:
		return answerCSI(s, modes, size)
	case kind == tokenOSC && s.ndata > 0 && s.data[s.ndata-1] == '?':
		return answerOSC(s)
	case kind == tokenDCS:
		return answerDCS(string(s.data[:s.ndata]))
	}
	return ""
}

func answerCSI(s *sequence, modes modeSet, size Size) string {
	if s.final == 'm' { // by far the most common sequence
		return ""
	}
	type query struct {
		command
		param int
	}
	param := s.param(0, 0)
	switch (query{s.command, param}) {
	case query{command{0, 0, 'c'}, 0}: // DA1
		return attributes
	case query{command{'>', 0, 'c'}, 0}: // DA2
		return "\x1b[>1;10;0c"
	case query{command{'=', 0, 'c'}, 0}: // DA3
		return "\x1bP!|00000000" + terminator
	case query{command{'>', 0, 'q'}, 0}: // XTVERSION
		return "\x1bP>|drover" + terminator
	case query{command{0, 0, 'n'}, 5}: // status: well
		return "\x1b[0n"
	case query{command{'?', 0, 'n'}, 996}: // colour scheme: dark
		return "\x1b[?997;1n"
	case query{command{0, 0, 't'}, param}:
		return windowReport(param, size)
	case query{command{0, '$', 'p'}, param}: // DECRQM
		return fmt.Sprintf("\x1b[%d;%d$y", param, modes.report(modeOf(0, uint16(param))))
	case query{command{'?', '$', 'p'}, param}:
		return fmt.Sprintf("\x1b[?%d;%d$y", param, modes.report(modeOf('?', uint16(param))))
	}
	return ""
}

func windowReport(what int, size Size) string {
	switch what {
	case 11: // not iconified
		return "\x1b[1t"
	case 13, 14, 15, 16: // in pixels, of which there are none, as the pty also says
		return fmt.Sprintf("\x1b[%d;0;0t", what-10)
	case 18, 19:
		return fmt.Sprintf("\x1b[%d;%d;%dt", what-10, size.Rows, size.Cols)
	}
	return ""
}

// answerOSC reports colours, which no program can change, and an empty clipboard.
// A reply ends as its query did.
func answerOSC(s *sequence) string {
	const palette, foreground, background, cursorColour, clipboard = 4, 10, 11, 12, 52
	end := terminator
	if s.final == bel {
		end = "\a"
	}
	fields := strings.Split(string(s.data[:s.ndata]), ";")
	number, _ := strconv.Atoi(fields[0])
	var reply strings.Builder
	for i := 1; i < len(fields); i++ {
		// Each further field of a dynamic colour's query is about the next colour.
		switch dynamic := number + i - 1; {
		case fields[i] != "?":
		case number == clipboard:
			return "\x1b]52;c;" + end
		case number == palette && i%2 == 0:
			if index, err := strconv.ParseUint(fields[i-1], 10, 8); err == nil {
				fmt.Fprintf(&reply, "\x1b]4;%d;%s%s", index, rgb(paletteColour(int(index))), end)
			}
		case number >= foreground && dynamic == background:
			fmt.Fprintf(&reply, "\x1b]%d;%s%s", dynamic, rgb(0x000000), end)
		case number >= foreground && number <= cursorColour && dynamic <= cursorColour:
			fmt.Fprintf(&reply, "\x1b]%d;%s%s", dynamic, rgb(0xffffff), end)
		}
	}
	return reply.String()
}

// paletteColour returns one of xterm's 256 colours as 0xRRGGBB.
func paletteColour(index int) int {
	switch {
	case index < 16:
		return [...]int{
			0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
			0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
		}[index]
	case index < 232:
		levels, cube := [...]int{0x00, 0x5f, 0x87, 0xaf, 0xd7, 0xff}, index-16
		return levels[cube/36]<<16 | levels[cube/6%6]<<8 | levels[cube%6]
	}
	return (8 + 10*(index-232)) * 0x010101
}

func rgb(colour int) string {
	return fmt.Sprintf("rgb:%04x/%04x/%04x", colour>>16*0x101, colour>>8&0xff*0x101, colour&0xff*0x101)
}

func answerDCS(data string) string {
	if strings.HasPrefix(data, "$q") { // DECRQSS: no setting can be read back
		return "\x1bP0$r" + terminator
	}
	names, ok := strings.CutPrefix(data, "+q") // XTGETTCAP
	if !ok {
		return ""
	}
	var reply strings.Builder
	for encoded := range strings.SplitSeq(names, ";") {
		name, err := hex.DecodeString(encoded)
		switch {
		case err != nil:
			return reply.String() + "\x1bP0+r" + terminator
		case string(name) == "TN" || string(name) == "name":
			fmt.Fprintf(&reply, "\x1bP1+r%s=%X%s", encoded, "xterm-256color", terminator)
		case string(name) == "Co" || string(name) == "colors":
			fmt.Fprintf(&reply, "\x1bP1+r%s=%X%s", encoded, "256", terminator)
		default:
			fmt.Fprintf(&reply, "\x1bP0+r%s%s", encoded, terminator)
		}
	}
	return reply.String()
}
