-- A post is deleted when the webhook has taken it, or has been given up on. body is sent as it is.
CREATE TABLE posts (
    seq      INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    task_id  TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at   INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX posts_by_due ON posts (due_at);
