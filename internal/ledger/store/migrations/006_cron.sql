-- next_at is null while nothing is to come. A schedule that is removed or
-- finished has retired_at, and stays for a while so that its runs can be read.
CREATE TABLE schedules (
    id         TEXT PRIMARY KEY,
    agent      TEXT NOT NULL,
    next_at    INTEGER,
    running    INTEGER NOT NULL,
    retired_at INTEGER,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX schedules_by_turn ON schedules (running, next_at);

-- The runs that have ended. notice is the id of the one that a run gave, or ''.
CREATE TABLE schedule_runs (
    seq      INTEGER PRIMARY KEY,
    schedule TEXT NOT NULL,
    notice   TEXT NOT NULL,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX schedule_runs_by_schedule ON schedule_runs (schedule);
