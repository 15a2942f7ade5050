package timezone

import (
	"encoding/binary"
	"regexp"
	"slices"
	"sync"
	"time"
)

// ruleForm is stricter than Go about abbreviations, so that a mistyped name such as Etc/GMT+15 is no rule.
var ruleForm = sync.OnceValue(func() *regexp.Regexp {
	const (
		name   = `([A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>)`
		offset = `[+-]?([01]?\d|2[0-4])(:\d\d?){0,2}`
		change = `,[JM\d][\d./:+-]*`
	)
	return regexp.MustCompile(`^` + name + offset + `(` + name + `(` + offset + `)?(` + change + change + `)?)?$`)
})

// loadRule returns the zone of a POSIX rule, such as JST-9 or EST5EDT,M3.2.0,M11.1.0, or nil.
//
// Go reads such a rule only at the end of a zone file (RFC 8536), so it gets a file that has nothing else.
func loadRule(rule string) *time.Location {
	if !ruleForm().MatchString(rule) {
		return nil
	}
	const fallback = "?" // the file's one kind of local time, which Go uses if it cannot read the rule
	const abbreviations = fallback + "\x00"
	block := append([]byte("TZif2"), make([]byte, 15)...)
	// The counts are of two kinds of indicators, leap seconds, changes, kinds of local time and bytes of abbreviations.
	for _, count := range []uint32{0, 0, 0, 0, 1, uint32(len(abbreviations))} {
		block = binary.BigEndian.AppendUint32(block, count)
	}
	block = slices.Concat(block, make([]byte, 6), []byte(abbreviations))
	zone, err := time.LoadLocationFromTZData(rule, slices.Concat(block, block, []byte("\n"+rule+"\n")))
	if err != nil {
		return nil
	}
	if abbreviation, _ := time.Unix(0, 0).In(zone).Zone(); abbreviation == fallback {
		return nil
	}
	return zone
}
