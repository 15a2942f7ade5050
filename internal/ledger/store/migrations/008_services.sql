-- A service is a command that was seen to become ready. No session waits for its end.
-- The tasks that are running get their value from their job folders when the daemon starts.
ALTER TABLE tasks ADD COLUMN service INTEGER NOT NULL DEFAULT 0;
