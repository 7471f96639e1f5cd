-- The end of a log, while it is too short to be worth a sync of its own. `bytes` and `lines` count it.
ALTER TABLE logs ADD COLUMN tail BLOB NOT NULL DEFAULT x'';
CREATE INDEX logs_with_tail ON logs (run_id) WHERE tail != x'';
