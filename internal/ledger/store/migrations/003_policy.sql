-- A command that a person has been asked about, until it has started or never will.
CREATE TABLE deferred_commands (
    approval TEXT PRIMARY KEY,
    body     TEXT NOT NULL
) STRICT;

CREATE TABLE saved_rules (
    seq   INTEGER PRIMARY KEY,
    id    TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    body  TEXT NOT NULL
) STRICT;

-- The audit trail.
CREATE TABLE rulings (
    seq  INTEGER PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;
