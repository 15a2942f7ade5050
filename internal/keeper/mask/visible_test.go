package mask

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestHiddenBytesDoNotUnmask(t *testing.T) {
	set := NewSet(FromEnv([]string{"A_TOKEN=" + token}))
	for text, want := range map[string]string{
		"\x1b[31mghp_\x1b[m\x1b[K" + token[4:] + "\r\n":      "\x1b[31m\x1b[m\x1b[K[masked:A_TOKEN]\r\n",
		token[:9] + "\x1b]8;;link\a\x0f\x00" + token[9:]:     "[masked:A_TOKEN]",
		token[:9] + "_\b" + token[9:20] + " \r" + token[20:]: "[masked:A_TOKEN]",
		"\x1b]0;" + token + "\a":                             "\x1b]0;[masked:A_TOKEN]\a",
		"\x1b[1mghp_\x1b[0m is a prefix\b\x00":               "\x1b[1mghp_\x1b[0m is a prefix\b\x00",
	} {
		if got := set.Text(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestAColouredSecretIsMaskedWhereverReadsSplit(t *testing.T) {
	hidden := rapid.SampledFrom([]string{"", "", "", "\x1b[m", "\x1b[38;2;1;2;3m", "\x1b(B", "\a", "\x1b]0;title\x1b\\"})
	set := NewSet(FromEnv([]string{"A_TOKEN=" + token}))
	rapid.Check(t, func(t *rapid.T) {
		var text, got []byte
		for _, c := range []byte("one " + token + " two " + token + " ghp_mad.") {
			text = append(append(text, c), hidden.Draw(t, "hidden")...)
		}
		stream := set.NewStream(1)
		for len(text) > 0 {
			n := rapid.IntRange(1, min(len(text), 60)).Draw(t, "read")
			got, text = append(got, stream.Write(text[:n])...), text[n:]
		}
		var shown visible
		shown.read(append(append(got, stream.Flush()...), 0))
		if want := "one [masked:A_TOKEN] two [masked:A_TOKEN] ghp_mad."; string(shown.text) != want {
			t.Fatalf("got %q", got)
		}
	})
}

func TestEndlessSequencesAreNotHeld(t *testing.T) {
	stream := NewSet(FromEnv([]string{"A_TOKEN=" + token})).NewStream(4)
	stream.Write([]byte(token[:10]))
	for range 100 {
		stream.Write([]byte(strings.Repeat("\x1b[m", 1000)))
	}
	if len(stream.text) > 3*maxHidden {
		t.Errorf("the stream keeps %d bytes", len(stream.text))
	}
}

func TestShownPrefixKnowsEveryByte(t *testing.T) {
	for c := range 256 {
		for _, filler := range []byte("a\n\xff") {
			text := bytes.Repeat([]byte{filler}, 48)
			text[5] = byte(c)
			if got := shownPrefix(text); (got == 5) != isHidden(byte(c)) || got != 5 && got != 48 {
				t.Errorf("%q has a prefix of %d", text, got)
			}
		}
	}
}
