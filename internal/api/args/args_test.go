package args

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

type embedded struct {
	Text string `json:"text" alias:"t" required:"true" doc:"Some text."`
}

type sample struct {
	embedded
	On    bool              `json:"on,omitempty"`
	Ms    *int64            `json:"ms,omitempty"`
	Port  int               `json:"port,omitempty"`
	Secs  float64           `json:"secs,omitempty"`
	List  []string          `json:"list,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	Bytes []byte            `json:"bytes,omitempty"`
	Mode  string            `json:"mode,omitempty" enum:"a b"`
}

func decode(text string) (decoded sample, err error) {
	object, err := Parse([]byte(text))
	if err == nil {
		err = Of[sample]().Decode(object, &decoded)
	}
	return decoded, err
}

func TestWhatPlainlyMeansAValueIsAccepted(t *testing.T) {
	for members, want := range map[string]sample{
		`"on": null, "ms": "", "list": null, "env": "", "unknown": null`: {},
		`"t": "x"`:                           {},
		`"on": " TRUE"`:                      {On: true},
		`"on": 1`:                            {On: true},
		`"on": "false"`:                      {},
		`"ms": 0`:                            {Ms: new(int64(0))},
		`"ms": " 1500.7 "`:                   {Ms: new(int64(1500))},
		`"ms": -1e300`:                       {Ms: new(int64(-1 << 53))},
		`"port": "8e1", "secs": "0.5"`:       {Port: 80, Secs: 0.5},
		`"mode": 1.50`:                       {Mode: "1.50"},
		`"list": "Enter"`:                    {List: []string{"Enter"}},
		`"list": "null"`:                     {List: []string{"null"}},
		`"list": "["`:                        {List: []string{"["}},
		`"list": "[\"a\", 1]"`:               {List: []string{"a", "1"}},
		`"list": ["a b", true]`:              {List: []string{"a b", "true"}},
		`"env": {"A": 1, "B": "", "C":null}`: {Env: map[string]string{"A": "1", "B": ""}},
		`"env": "{\"A\": \"b\"}"`:            {Env: map[string]string{"A": "b"}},
		`"bytes": "AP8="`:                    {Bytes: []byte{0, 0xff}},
	} {
		want.Text = "x"
		if got, err := decode(`{"text": "x", ` + members + `}`); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v; want %+v", members, got, err, want)
		}
	}
}

func TestErrorsNameTheArgumentAndStayShort(t *testing.T) {
	long := strings.Repeat("é", 10_000)
	for text, want := range map[string]string{
		``:                             "text is required",
		`null`:                         "text is required",
		`{"text": ""}`:                 "text is required",
		`[]`:                           "must be a JSON object, not []",
		`{"text":`:                     "not JSON",
		`{"Text": "x"}`:                `unknown argument "Text"; the arguments are: text, on, ms`,
		`{"text": "x", "t": "y"}`:      "t and text are the same argument",
		`{"text": {}}`:                 "text must be text, not {}",
		`{"on": "yes please"}`:         "on must be true or false",
		`{"ms": "NaN"}`:                "ms must be a number",
		`{"ms": true}`:                 "ms must be a number",
		`{"secs": "Inf"}`:              "secs must be a number",
		`{"port": 80.5}`:               "port must be a whole number",
		`{"list": [["a"]]}`:            "list must be a list of texts",
		`{"env": {"A": []}}`:           "env must be an object",
		`{"bytes": "!"}`:               "bytes must be base64",
		`{"ms": "` + long + `"}`:       "ms must be a number",
		`{"` + long + `": "too long"}`: "unknown argument",
	} {
		if _, err := decode(text); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 {
			t.Errorf("%.40s gives %.400v, want %q", text, err, want)
		}
	}
}

func TestTheSchemaHasNoAliasesAndLeavesOutWhatIsNamed(t *testing.T) {
	got, err := json.Marshal(Of[sample]().Schema("on", "port", "bytes"))
	const want = `{"type":"object","properties":{"text":{"type":"string","description":"Some text."},"ms":{"type":"integer"},` +
		`"secs":{"type":"number"},"list":{"type":"array","items":{"type":"string"}},` +
		`"env":{"type":"object","additionalProperties":{"type":"string"}},"mode":{"type":"string","enum":["a","b"]}},"required":["text"]}`
	if err != nil || string(got) != want {
		t.Errorf("the schema is %s, %v", got, err)
	}
}
