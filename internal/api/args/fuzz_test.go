package args

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{
		`{"text":"x","t":"x","on":" TRUE","ms":"1500.7","port":8e1,"secs":"0.5","mode":1.50}`,
		`{"t":"é","list":"[\"a\", 1]","env":"{\"A\":null,\"B\":true}","bytes":"AP8="}`,
		`{"text":"x","list":"Enter","env":{"A":""},"ms":-1e300,"on":null}`, `{"text":[]}`, `{"Text":1}`, `[]`, `{"text":`, "",
		"{\"env\":\"\xe2\"}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := decode(text)
		if err != nil {
			if message := err.Error(); len(message) > 1000 || !utf8.ValidString(message) {
				t.Fatalf("the error is not a short text: %q", message)
			}
			return
		}
		// The Go client sends what was decoded, and a stored call is decoded again.
		plain, err := json.Marshal(got)
		if err != nil {
			t.Fatalf("%+v cannot be sent on: %v", got, err)
		}
		again, err := decode(string(plain))
		if replain, _ := json.Marshal(again); err != nil || !bytes.Equal(replain, plain) {
			t.Fatalf("%s is read as %s, %v", plain, replain, err)
		}
		forms := []string{text}
		if quoted, _ := json.Marshal(text); utf8.ValidString(text) {
			forms = append(forms, string(quoted))
		}
		for _, form := range forms {
			if nested, err := decodeNested(`{"inner":` + form + `}`); err != nil || !reflect.DeepEqual(nested.Inner, &got) {
				t.Fatalf("nested, %s gives %+v, %v; want %+v", form, nested.Inner, err, got)
			}
		}
	})
}
