package config

import "strings"

// These are the shapes of the keys that have readers of their own. Tests hold each to its reader.

func agentEntriesShape() *schema {
	return &schema{Type: "object", AdditionalProperties: sectionShape(entryPath)()}
}

func agentListShape() *schema {
	return &schema{Type: "array", Items: &schema{Ref: definitions + entryPath, Required: []string{"id"}}}
}

func casesShape() *schema {
	return &schema{Type: "object", AdditionalProperties: sectionShape("tools")()}
}

func runtimeChoiceShape() *schema {
	return &schema{Types: []string{"string", "object"}, MinLength: new(1), Default: literal(ClaudeKind)}
}

func modelShape() *schema {
	return &schema{Types: []string{"string", "object"}, MinLength: new(1), Required: []string{"primary"}}
}

func modelsShape() *schema {
	return &schema{Types: []string{"array", "object"}, Items: &schema{Type: "string"}}
}

func dollarsShape() *schema { return &schema{Type: "number", ExclusiveMinimum: new(0.0)} }

func allowlistShape() *schema {
	pattern := closed(map[string]*schema{
		"pattern":    described("A glob for the program's path.", textShape),
		"argPattern": described("A regexp for its arguments.", textShape),
	}, "pattern")
	for name := range strings.FieldsSeq(ruleBookkeeping) {
		pattern.Properties[name] = new(schema)
	}
	return &schema{Type: "array", Items: &schema{AnyOf: []*schema{textShape(), pattern}}}
}

func listenShape() *schema {
	return closed(map[string]*schema{
		"address":  described("An IP address or localhost, and a port. Only loopback works without TLS.", textShape),
		"certFile": described("A certificate chain, in PEM.", textShape),
		"keyFile":  described("The certificate's key, in PEM.", textShape),
		"hosts":    described("The names that clients use, besides loopback and the address.", textsShape),
		"origins":  described("The web pages that may call it.", textsShape),
	}, "address")
}

func runtimesShape() *schema {
	return &schema{Type: "object", AdditionalProperties: closed(map[string]*schema{
		"kind":           {Description: "The protocol that the program speaks.", Enum: []any{ClaudeKind, ACPKind}},
		"command":        described("A program on the caller's PATH, or a path.", textShape),
		"args":           described("Added to its arguments.", textsShape),
		"env":            {Description: "Added to its environment.", Type: "object", AdditionalProperties: &schema{Type: "string"}},
		"apiKeyFile":     described("For the kind claude, a file that holds an API key.", textShape),
		"oauthTokenFile": described("For the kind claude, a file that holds an OAuth token.", textShape),
	})}
}

func webhookShape() *schema {
	return closed(map[string]*schema{
		"url":        described("An http or https URL.", textShape),
		"secretFile": described("A file that holds the key with which posts are signed.", textShape),
	}, "url", "secretFile")
}
