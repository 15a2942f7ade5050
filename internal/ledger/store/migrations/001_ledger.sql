-- In each table, body is the record as the API gives it, in JSON. The other
-- columns are what queries select by. Times are milliseconds since the epoch.

CREATE TABLE tasks (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    run_id     TEXT NOT NULL UNIQUE,
    runtime    TEXT NOT NULL,
    status     TEXT NOT NULL,
    delivery   TEXT NOT NULL,
    owner      TEXT NOT NULL,
    agent      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    ended_at   INTEGER,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_age ON tasks (created_at);
CREATE INDEX tasks_by_status ON tasks (status, created_at);
CREATE INDEX tasks_by_runtime ON tasks (runtime, created_at);
CREATE INDEX tasks_by_owner ON tasks (owner, created_at);
CREATE INDEX tasks_by_agent ON tasks (agent, created_at);
CREATE INDEX tasks_by_end ON tasks (ended_at);
CREATE INDEX tasks_undelivered ON tasks (created_at) WHERE delivery = 'failed';

-- A notice is deleted when it is acknowledged. The client is the process that started the work.
CREATE TABLE notices (
    seq          INTEGER PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    session      TEXT NOT NULL,
    task_id      TEXT NOT NULL,
    client_pid   INTEGER NOT NULL,
    client_start INTEGER NOT NULL,
    body         TEXT NOT NULL
) STRICT;
CREATE INDEX notices_by_session ON notices (session);
CREATE INDEX notices_by_task ON notices (task_id);

CREATE TABLE events (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    body    TEXT NOT NULL
) STRICT;
-- Ids start at the clock, so that those of a rebuilt database follow the old ones.
INSERT INTO sqlite_sequence (name, seq) VALUES ('events', CAST(unixepoch('subsec') * 1000000 AS INTEGER));

-- At most one row.
CREATE TABLE suspension (
    id         TEXT NOT NULL,
    request_id TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
