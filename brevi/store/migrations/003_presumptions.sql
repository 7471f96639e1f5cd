-- What the budgets count for a lost lease, until its worker says what it really spent.
CREATE TABLE presumptions (
    lease_id TEXT PRIMARY KEY,
    ticket_id TEXT NOT NULL,
    day TEXT NOT NULL,
    reported REAL NOT NULL,
    presumed REAL NOT NULL,
    is_corrected INTEGER NOT NULL
) WITHOUT ROWID;
