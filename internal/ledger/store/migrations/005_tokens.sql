-- hash is the SHA-256 of the secret, in hex. A token is deleted when it is revoked.
CREATE TABLE tokens (
    id   TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL
) STRICT;

CREATE INDEX IF NOT EXISTS sessions_by_requester ON sessions (spawned_by);
