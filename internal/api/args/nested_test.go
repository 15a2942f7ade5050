package args

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

type nesting struct {
	Inner *sample `json:"inner" doc:"More."`
}

func decodeNested(text string) (decoded nesting, err error) {
	object, err := Parse([]byte(text))
	if err == nil {
		err = Of[nesting]().Decode(object, &decoded)
	}
	return decoded, err
}

func TestANestedObjectIsReadAsSloppily(t *testing.T) {
	want := nesting{&sample{embedded: embedded{"x"}, Port: 80}}
	for _, text := range []string{
		`{"inner": {"t": "x", "port": "80", "on": null}}`,
		`{"inner": "{\"text\": \"x\", \"port\": 80}"}`,
	} {
		if got, err := decodeNested(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v", text, got.Inner, err)
		}
	}
}

func TestAMistakeInANestedObjectNamesItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		`{"inner": "daily"}`:                    `inner must be an object of text, on, `,
		`{"inner": [1]}`:                        `inner must be an object of `,
		`{"inner": {}}`:                         `inner: text is required`,
		`{"inner": {"text": "x", "colour": 1}}`: `inner: unknown argument "colour"`,
		`{"inner": {"text": "x", "port": "a"}}`: `inner: port must be a number`,
	} {
		if _, err := decodeNested(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}

func TestTheSchemaDescribesANestedObject(t *testing.T) {
	got, _ := json.Marshal(Of[nesting]().Schema().Properties["inner"])
	inner := Of[sample]().Schema()
	inner.Description = "More."
	if want, _ := json.Marshal(inner); string(got) != string(want) {
		t.Errorf("the schema is %s, want %s", got, want)
	}
}
