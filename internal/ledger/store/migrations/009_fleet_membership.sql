-- At most one row: the servers, name and credential files with which this node last joined its fleet.
-- A daemon that starts under a broken configuration joins with them, so that remote work stays reachable.
CREATE TABLE fleet_membership (
    body TEXT NOT NULL
) STRICT;
