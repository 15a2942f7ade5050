package mask

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestText(t *testing.T) {
	set := NewSet(FromEnv([]string{"A_TOKEN=abcdefghijkl", "B_TOKEN=abcdefghijklmnop", "C_TOKEN=ijklmnopqrstuv", "PEM_TOKEN=line-one\nline-two"}))
	for text, want := range map[string]string{
		"":                                "",
		"abcdefghijk is a byte short":     "abcdefghijk is a byte short",
		"x abcdefghijkl y":                "x [masked:A_TOKEN] y",
		"abcdefghijklabcdefghijkl":        "[masked:A_TOKEN][masked:A_TOKEN]",
		"the longer: abcdefghijklmnop.":   "the longer: [masked:B_TOKEN].",
		"overlap: abcdefghijklmnopqrstuv": "overlap: [masked:B_TOKEN]",
		`{"k":"line-one\nline-two"}`:      `{"k":"[masked:PEM_TOKEN]"}`,
		"line-one\r\nline-two\r\n":        "[masked:PEM_TOKEN]\r\n",
	} {
		if got := set.Text(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	if got := set.Cut("curl -H abcdefgh"); got != "curl -H " {
		t.Errorf("a cut text gives %q", got)
	}
}

func TestTheRestIsMaskedAfterAFlush(t *testing.T) {
	stream := NewSet(FromEnv([]string{"A_TOKEN=abcdefghijkl"})).NewStream(4)
	got := string(stream.Write([]byte("> abc")))
	got += "|" + string(stream.Write([]byte("def")))
	got += "|" + string(stream.Flush())
	got += "|" + string(stream.Write([]byte("ghijkl <")))
	if want := "> abc||def|[masked:A_TOKEN] <"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The model covers each byte of each occurrence, without sampling.
func TestExactlyTheSecretsGoWhereverReadsSplit(t *testing.T) {
	markers := regexp.MustCompile(`(\[masked:K\])+`)
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[ab]{8,40}`), 1, 4).Draw(t, "secrets")
		text := strings.Join(rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(values), rapid.StringMatching(`[abc]{0,20}`))).Draw(t, "text"), "")
		var secrets []Secret
		want := []byte(text)
		for _, value := range values {
			secrets = append(secrets, Secret{Name: "K", Value: []byte(value)})
			for at := range text {
				if strings.HasPrefix(text[at:], value) {
					copy(want[at:], strings.Repeat("*", len(value)))
				}
			}
		}
		want = regexp.MustCompile(`\*+`).ReplaceAll(want, []byte("*"))

		var got []byte
		stream := NewSet(secrets).NewStream(1)
		for rest := []byte(text); len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "read")
			got, rest = append(got, stream.Write(rest[:n])...), rest[n:]
		}
		if got = markers.ReplaceAll(append(got, stream.Flush()...), []byte("*")); !bytes.Equal(got, want) {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}

func BenchmarkTwentySecrets(b *testing.B) {
	env := []string{"SHORTEST_KEY=0123456789ab"}
	for i := range 19 {
		env = append(env, fmt.Sprintf("K%d_TOKEN=tok-%032x", i, uint64(i+1)*0x9e3779b97f4a7c15))
	}
	for _, kind := range []struct{ name, line string }{
		{"plain", "[%6d] Compiling package token-%x of the workspace\n"},
		{"coloured", "[%6d] \x1b[1;32mCompiling\x1b[0m package token-%x of the workspace\n"},
	} {
		var read []byte
		for i := 0; len(read) < 256<<10; i++ {
			read = fmt.Appendf(read, kind.line, i, i*7919)
		}
		b.Run(kind.name, func(b *testing.B) {
			stream := NewSet(FromEnv(env)).NewStream(4)
			b.SetBytes(int64(len(read)))
			for b.Loop() {
				stream.Write(read)
			}
		})
	}
}
