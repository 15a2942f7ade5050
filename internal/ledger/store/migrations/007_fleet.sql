-- At most one row. It tells this database from an earlier one under the same node's name.
CREATE TABLE fleet_epoch (
    epoch TEXT NOT NULL
) STRICT;

-- The work that this node has asked of others.
CREATE TABLE fleet_errands (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

-- The work that it has taken. A row is written before that starts, and outlasts it so that nothing
-- starts twice. It is settled once its requester, or the stream of endings, has its ending.
CREATE TABLE fleet_visits (
    id         TEXT PRIMARY KEY,
    settled    INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX fleet_visits_by_age ON fleet_visits (updated_at);
CREATE INDEX fleet_visits_unsettled ON fleet_visits (id) WHERE NOT settled;
