package wire

// The operations on the tokens of the TCP listener.
const (
	CreateToken = "token.create"
	ListTokens  = "token.list"
	RevokeToken = "token.revoke"
)

// MCPPath is where the TCP listener speaks MCP.
const MCPPath = "/mcp"

// NewToken is the arguments of token.create.
type NewToken struct {
	Agent    string `json:"agentId,omitempty" doc:"The one agent that it acts for."`
	Operator bool   `json:"operator,omitempty" doc:"Instead of agentId: it may do anything."`
	Dir      string `json:"workdir,omitempty" alias:"cwd" doc:"The agent's folder. Default: the caller's."`
	Label    string `json:"label,omitempty" doc:"A name for people."`
}

// Token is what is known of a token but its secret.
type Token struct {
	ID        string `json:"id"`
	Operator  bool   `json:"operator"`
	Agent     string `json:"agentId,omitempty"`
	Dir       string `json:"cwd,omitempty"`
	Label     string `json:"label,omitempty"`
	CreatedAt int64  `json:"createdAt"`
}

// IssuedToken is the result of token.create, and the only place where the secret shows.
type IssuedToken struct {
	Token
	Secret string `json:"secret"`
}

// Tokens is the result of token.list, oldest first.
type Tokens struct {
	Tokens []Token `json:"tokens"`
}

// TokenID is the arguments of token.revoke.
type TokenID struct {
	ID string `json:"id" required:"true" doc:"The token's id, not its secret."`
}
