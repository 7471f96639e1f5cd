CREATE TABLE spend (account TEXT PRIMARY KEY, usd REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE purses (
    id TEXT PRIMARY KEY,
    ticket_id TEXT NOT NULL,
    has_credential INTEGER NOT NULL,
    earlier_costs REAL NOT NULL,
    spent REAL NOT NULL,
    is_metered INTEGER NOT NULL,
    allowance REAL
) WITHOUT ROWID;
CREATE TABLE usage (
    day TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    repo TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost_usd REAL,
    PRIMARY KEY (day, worker_id, repo, provider, model)
) WITHOUT ROWID;
CREATE TABLE memories (remote TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE retained (run_id TEXT PRIMARY KEY, worker_id TEXT NOT NULL, until TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX retained_by_time ON retained (until);
