-- A service is a command that was seen to become ready. No session waits for its end.
-- The tasks that are running get their value from their job folders when the daemon starts.
ALTER TABLE tasks ADD COLUMN service INTEGER NOT NULL DEFAULT 0;

-- The client process to wake for a session's work. After /clear, one client is woken for several sessions.
CREATE TABLE wake_clients (
    session      TEXT PRIMARY KEY,
    client_pid   INTEGER NOT NULL,
    client_start INTEGER NOT NULL
) STRICT;
