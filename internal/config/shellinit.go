package config

import "strings"

// readShellInit refuses a relative path, which would run whatever a project holds under that name.
func readShellInit(m member) (string, error) {
	switch source, _ := m.value.(string); {
	case source == "none":
		return "", nil
	case source == "profile", strings.HasPrefix(source, "/"), strings.HasPrefix(source, "~/"):
		return source, nil
	}
	return "", m.mustBe(`"none", "profile", or a script's path that starts with / or ~/`)
}

func shellInitShape() *schema {
	return &schema{Type: "string", Pattern: `^(none$|profile$|~?/)`, Default: literal("none")}
}
