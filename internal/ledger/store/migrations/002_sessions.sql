-- checkpoint is the runtime's own. With job and stream_offset, it is where the next daemon goes on.
CREATE TABLE sessions (
    key           TEXT PRIMARY KEY,
    agent         TEXT NOT NULL,
    spawned_by    TEXT NOT NULL,
    updated_at    INTEGER NOT NULL,
    archive_at    INTEGER,
    body          TEXT NOT NULL,
    checkpoint    TEXT,
    job           TEXT NOT NULL DEFAULT '',
    stream_offset INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX sessions_by_activity ON sessions (updated_at);
CREATE INDEX sessions_by_archive ON sessions (archive_at) WHERE archive_at IS NOT NULL;

-- stop is the wish to end a run, which is kept apart from its outcome. root is the top of its tree of sub-agents.
CREATE TABLE runs (
    seq      INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    session  TEXT NOT NULL,
    root     TEXT NOT NULL,
    cost_usd REAL NOT NULL DEFAULT 0,
    ended_at INTEGER,
    stop     TEXT,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_session ON runs (session);
CREATE INDEX runs_by_root ON runs (root, ended_at);
CREATE INDEX runs_by_end ON runs (ended_at);

CREATE TABLE messages (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    run_id  TEXT NOT NULL,
    body    TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_session ON messages (session);
CREATE INDEX messages_by_run ON messages (run_id);

CREATE TABLE approvals (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    decision   TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_decision ON approvals (decision, expires_at);
