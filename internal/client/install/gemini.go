package install

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/client/edit"
	"github.com/drover/drover/internal/client/shellrules"
	"github.com/drover/drover/internal/command/shell"
)

func gemini(env shell.Env) client {
	const (
		entry = "mcpServers." + serverName
		// withheld are the variables that Gemini CLI keeps from a server,
		// besides those with one of withheldWords in their names.
		withheld = `CLIENT_ID DB_URI CONNECTION_STRING AWS_DEFAULT_REGION AZURE_CLIENT_ID AZURE_TENANT_ID
			SLACK_WEBHOOK_URL TWILIO_ACCOUNT_SID DATABASE_URL
			GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_ACCOUNT FIREBASE_PROJECT_ID`
		withheldWords = "TOKEN SECRET PASSWORD PASSWD KEY AUTH CREDENTIAL CREDS PRIVATE CERT"
	)
	file := filepath.Join(folder(env, "GEMINI_CLI_HOME"), ".gemini", "settings.json")
	return client{
		name: shellrules.Gemini, title: "Gemini CLI", entry: entry, expands: []string{"$"},
		servers: settings{path: file, add: func(d edit.Document, s Setup) {
			s.setGuardedCommand(d, entry, shellrules.Gemini)
			setDefault(d, entry+".timeout", requestTimeoutMs)
			setDefault(d, entry+".env.SSH_AUTH_SOCK", "${SSH_AUTH_SOCK}")
			if s.Trust {
				d.Set(entry+".trust", true)
			}
		}},
		addArgs: func(s Setup) []string {
			return append([]string{"mcp", "add", "--scope", "user", serverName, s.Binary, "--"}, s.args("mcp")...)
		},
		removeArgs: []string{"mcp", "remove", "--scope", "user", serverName},
		passes: func(d edit.Document, name string) bool {
			hasWord := slices.ContainsFunc(strings.Fields(withheldWords), func(word string) bool {
				return strings.Contains(strings.ToUpper(name), word)
			})
			return !hasWord && !among(withheld, name) || edit.Has(d, entry+".env."+name)
		},
		notes: func(Setup) []string {
			return []string{"Gemini CLI starts servers only in a folder that you have trusted."}
		},
	}
}
