package mask

import "testing"

func TestOrdinaryValuesAreToldFromSecretsUnderLikeNames(t *testing.T) {
	for entry, want := range map[string]bool{
		"DEPLOY_KEY=.ssh/id_ed25519":                 false,
		"S3_KEY=exports/2027/run-9f8e7d6c.parquet":   false,
		"CACHE_KEY=v1-deps-9f8e7d6c5b4a":             false,
		"MYSQL_ALLOW_EMPTY_PASSWORD=true":            false,
		"SECRET_NAMESPACE=payments-production":       false,
		"CSRF_TOKEN_HEADER=X-CSRF-Token":             false,
		"DEPLOY_KEY=abc/K7MDENGbPxRfiCYz9Qw":         true,
		"REDIS_CACHE_KEY=9f8e7d6c5b4a9f8e7d6c":       true,
		"GITLAB_TOKEN_PROJECT=glpat-9f8e7d6c5b4aXyZ": true,
		"DB_PASSWORD=horse/b4tt3ry99x":               true,
	} {
		if got := len(FromEnv([]string{entry})) > 0; got != want {
			t.Errorf("%s: a secret is %v, want %v", entry, got, want)
		}
	}
}

func TestSourceCodeInACommandHasNoSecrets(t *testing.T) {
	for _, text := range []string{
		"SECRET_KEY=settings.SECRET_KEY", "API_TOKEN=process.env.GITHUB_TOKEN", "API_KEY=your-api-key-here",
		"MAX_TOKEN_COUNT=100000000", `TOKEN_PATTERN="[A-Za-z_]+[0-9]*"`,
	} {
		if found := FromCommand(text); len(found) > 0 {
			t.Errorf("%s has the secret %s", text, found[0].Value)
		}
	}
}
