package httpserver

import (
	"errors"
	"net/http"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
)

// These types are the part of OpenAPI 3.1 that the table needs.
type (
	document struct {
		OpenAPI    string          `json:"openapi"`
		Info       info            `json:"info"`
		Paths      map[string]path `json:"paths"`
		Components components      `json:"components"`
		Security   []requirement   `json:"security"`
	}
	info struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	}
	path struct {
		Get  *operation `json:"get,omitempty"`
		Post *operation `json:"post,omitempty"`
	}
	requirement map[string][]string
	scheme      struct {
		Type        string `json:"type"`
		Scheme      string `json:"scheme"`
		Description string `json:"description"`
	}
	operation struct {
		ID          string          `json:"operationId"`
		Summary     string          `json:"summary"`
		Parameters  []reference     `json:"parameters"`
		RequestBody body            `json:"requestBody,omitzero"`
		Responses   map[string]body `json:"responses"`
	}
	body struct {
		Description string           `json:"description"`
		Content     map[string]media `json:"content"`
	}
	media struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
	reference struct {
		Ref string `json:"$ref"`
	}
	components struct {
		Parameters map[string]parameter `json:"parameters"`
		Schemes    map[string]scheme    `json:"securitySchemes"`
	}
	parameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
)

const jsonType = "application/json"

func callerHeaders() [][2]string {
	return [][2]string{
		{wire.SessionHeader, "The session to act for. With neither it nor an agent, the caller is the operator."},
		{wire.AgentHeader, "The agent to act for."},
		{wire.DirHeader, "The caller's folder, percent-encoded. Default: HOME."},
		{wire.EnvHeader, "The caller's environment: NAME=value entries joined by NUL, in base64."},
		{wire.UmaskHeader, "The caller's umask, in octal. Default: 022."},
		{wire.CallHeader, "An id of up to 64 bytes. A call that is repeated with it starts or types nothing twice."},
	}
}

func (s *server) openAPI(w http.ResponseWriter, r *http.Request) {
	doc := document{
		OpenAPI: "3.1.0", Info: info{Title: "drover", Version: s.version},
		Paths: map[string]path{}, Components: components{Parameters: map[string]parameter{}},
	}
	doc.Components.Schemes = map[string]scheme{"bearer": {
		Type:        "http",
		Scheme:      "bearer",
		Description: "From `drover token create`. TCP needs it; the Unix socket does not.",
	}}
	doc.Security = []requirement{{"bearer": {}}}
	if r.Context().Value(tokenStateKey{}) == nil {
		doc.Security = append(doc.Security, requirement{})
	}
	doc.Components.Parameters[lastEventHeader] = headerParameter(lastEventHeader,
		"The id of the last event that was read. Default: from now on.")
	var headers []reference
	for _, header := range callerHeaders() {
		name := header[0]
		doc.Components.Parameters[name] = headerParameter(name, header[1])
		headers = append(headers, reference{"#/components/parameters/" + name})
	}
	for _, row := range s.table.Operations() {
		described, err := describe(row)
		if err != nil {
			refuse(w, wire.RefusalOf(err))
			return
		}
		described.Parameters = headers
		doc.Paths[wire.Prefix+row.Name] = path{Post: &described}
		if row.Name == wire.WatchEvents {
			doc.Paths[eventsPath] = path{Get: asServerSentEvents(described)}
		}
	}
	_ = reply(w, http.StatusOK, doc) // nobody is left to tell
}

func headerParameter(name, description string) parameter {
	return parameter{Name: name, In: "header", Description: description, Schema: &jsonschema.Schema{Type: "string"}}
}

func asServerSentEvents(watch operation) *operation {
	return &operation{
		ID: "events", Summary: "Stream changes as server-sent events.",
		Parameters: append(slices.Clone(watch.Parameters), reference{"#/components/parameters/" + lastEventHeader}),
		Responses: map[string]body{"default": watch.Responses["default"], "200": {
			"The schema is that of each event's data. The stream opens with only an id, to resume from.",
			map[string]media{eventsType: watch.Responses["200"].Content[wire.StreamType]},
		}},
	}
}

func describe(row api.Operation) (operation, error) {
	refusal, err := schemaOf(reflect.TypeFor[wire.Answer[wire.Refusal]]())
	result := &jsonschema.Schema{}
	for _, form := range row.Results {
		schema, formErr := schemaOf(form)
		result.AnyOf = append(result.AnyOf, schema)
		err = errors.Join(err, formErr)
	}
	if len(result.AnyOf) == 1 {
		result = result.AnyOf[0]
	}
	if row.IsTool() {
		result = &jsonschema.Schema{
			Type: "object", Required: []string{"text", "details"},
			Properties: map[string]*jsonschema.Schema{"text": {Type: "string"}, "details": result},
		}
	}
	success := body{"The result.", map[string]media{jsonType: {result}}}
	if row.IsStream {
		success = body{
			Description: "One frame a line. The last has a result or a refusal.",
			Content:     map[string]media{wire.StreamType: {result}},
		}
	}
	return operation{
		ID: row.Name, Summary: row.Summary,
		RequestBody: body{"The arguments.", map[string]media{jsonType: {row.Arguments.Schema()}}},
		Responses:   map[string]body{"200": success, "default": {"A refusal.", map[string]media{jsonType: {refusal}}}},
	}, err
}

// schemaOf describes a result. Later versions add fields, so every object in it
// allows more properties.
func schemaOf(form reflect.Type) (*jsonschema.Schema, error) {
	nestedResult := &jsonschema.Schema{Type: "object", Description: "Details like these."}
	schema, err := jsonschema.ForType(form, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[[]byte]():               {Type: "string", ContentEncoding: "base64"},
		reflect.TypeOf(wire.Tool{}.InputSchema): {Type: "object"},
		reflect.TypeFor[[]drover.Result]():      {Type: "array", Items: nestedResult},
	}})
	allowMoreProperties(schema)
	return schema, err
}

func allowMoreProperties(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	schema.AdditionalProperties = nil
	allowMoreProperties(schema.Items)
	for _, property := range schema.Properties {
		allowMoreProperties(property)
	}
}
