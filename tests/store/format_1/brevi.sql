BEGIN TRANSACTION;
CREATE TABLE leases (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    issued_at TEXT NOT NULL,
    watermark INTEGER NOT NULL,
    cancelling INTEGER NOT NULL,
    ending TEXT
) WITHOUT ROWID;
INSERT INTO "leases" VALUES('ls-0eea0187fc3dc565','20270102-133631-5vyf2fqr','wk-da9d4ab133','2027-01-02T13:36:31.407Z',1,0,'completed');
INSERT INTO "leases" VALUES('ls-2232d5ba709811ec','20270102-133630-adt5u457','wk-da9d4ab133','2027-01-02T13:36:30.673Z',1,0,'completed');
INSERT INTO "leases" VALUES('ls-2303fb169aa4ad98','20270102-133631-pabqycvi','wk-da9d4ab133','2027-01-02T13:36:31.206Z',1,0,'completed');
INSERT INTO "leases" VALUES('ls-345bdda9302093ea','20270102-133631-766ldarq','wk-da9d4ab133','2027-01-02T13:36:31.542Z',1,0,'completed');
INSERT INTO "leases" VALUES('ls-455fd5a0875cc499','20270102-133627-wrppb2dd','wk-da9d4ab133','2027-01-02T13:36:27.874Z',1,0,'completed');
INSERT INTO "leases" VALUES('ls-88d2534aae3065c6','20270102-133631-rzjvvemi','wk-da9d4ab133','2027-01-02T13:36:31.631Z',1,0,'completed');
INSERT INTO "leases" VALUES('ls-8fab7351d88a6718','20270102-133630-adt5u457','wk-da9d4ab133','2027-01-02T13:36:30.268Z',1,0,'completed');
INSERT INTO "leases" VALUES('ls-ac5e7c821b50f0d1','20270102-133631-a7qewp37','wk-da9d4ab133','2027-01-02T13:36:31.830Z',1,1,NULL);
INSERT INTO "leases" VALUES('ls-d7d2da48fde5eb61','20270102-133631-w7qubaug','wk-da9d4ab133','2027-01-02T13:36:31.721Z',2,0,NULL);
INSERT INTO "leases" VALUES('ls-d8fcb1415f591eda','20270102-133629-2yk75xxp','wk-da9d4ab133','2027-01-02T13:36:29.910Z',1,0,'completed');
CREATE TABLE logs (
    run_id TEXT PRIMARY KEY,
    bytes INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    tail BLOB NOT NULL DEFAULT x'' -- its end, while too short to be worth a sync; `bytes` and `lines` count it
) WITHOUT ROWID;
INSERT INTO "logs" VALUES('20270102-133627-wrppb2dd',575,5,X'');
INSERT INTO "logs" VALUES('20270102-133629-2yk75xxp',575,5,X'');
INSERT INTO "logs" VALUES('20270102-133630-adt5u457',983,9,X'');
INSERT INTO "logs" VALUES('20270102-133631-5vyf2fqr',303,3,X'');
INSERT INTO "logs" VALUES('20270102-133631-766ldarq',304,3,X'');
INSERT INTO "logs" VALUES('20270102-133631-a7qewp37',200,2,X'');
INSERT INTO "logs" VALUES('20270102-133631-pabqycvi',303,3,X'');
INSERT INTO "logs" VALUES('20270102-133631-rzjvvemi',304,3,X'');
INSERT INTO "logs" VALUES('20270102-133631-vdj4xkli',103,1,X'');
INSERT INTO "logs" VALUES('20270102-133631-w7qubaug',471,4,X'');
CREATE TABLE memories (remote TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE outbox (position INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE);
CREATE TABLE purses (
    id TEXT PRIMARY KEY,
    ticket_id TEXT NOT NULL,
    has_credential INTEGER NOT NULL,
    earlier_costs REAL NOT NULL,
    spent REAL NOT NULL,
    is_metered INTEGER NOT NULL,
    allowance REAL
) WITHOUT ROWID;
INSERT INTO "purses" VALUES('ls-ac5e7c821b50f0d1','T-H6Z2TE',0,0.0,0.0,0,2.0);
INSERT INTO "purses" VALUES('ls-d7d2da48fde5eb61','T-UAVMUY',0,0.0,0.25,0,2.0);
CREATE TABLE replays (
    key TEXT NOT NULL UNIQUE,
    request_hash TEXT NOT NULL,
    etag TEXT NOT NULL,
    body BLOB NOT NULL,
    expires_at TEXT NOT NULL
);
CREATE TABLE repo_failures (repo TEXT PRIMARY KEY, count INTEGER NOT NULL, base_commit TEXT) WITHOUT ROWID;
CREATE TABLE retained (key TEXT PRIMARY KEY, until TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE revisions (ticket_id TEXT PRIMARY KEY, revision TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE runs (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    ticket_id TEXT NOT NULL,
    identifier TEXT NOT NULL COLLATE NOCASE,
    finished INTEGER NOT NULL,
    pr_url TEXT COLLATE NOCASE,
    pr_state TEXT,
    shown_since TEXT, -- when it finished, unless it is archived or exempt from the timers
    brief TEXT NOT NULL,
    body TEXT NOT NULL CHECK (json_valid(body)),
    -- How its pull request fared, on the one run that holds it.
    pr_opened_at TEXT,
    pr_repo TEXT,
    pr_model TEXT,
    pr_first_pass_green INTEGER,
    pr_edited INTEGER,
    pr_seconds_to_merge INTEGER,
    pr_cost_usd REAL
);
INSERT INTO "runs" VALUES(1,'20270102-133627-wrppb2dd','T-K5IW4Q','T-K5IW4Q',1,'http://127.0.0.1:40071/acme/web/pull/1','merged','2027-01-02T13:36:29.705Z','{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"pull":{"nodeId":"Pull_4294967297","openedAt":"2027-01-02T13:36:28.000Z","mergedAt":"2027-01-02T13:36:29.000Z","heads":["de4acee109ca01b891f8ecf8e5fbcfcfa965bc1c"],"followUps":0,"tried":[],"takenRemarks":[],"answeredRemarks":[],"isFirstPassGreen":true,"wasEdited":false,"earlierUsd":0.0},"sharesPull":false,"posts":[],"staysShown":false,"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133627-wrppb2dd","ticket":{"id":"T-K5IW4Q","identifier":"T-K5IW4Q","title":"merged","description":"","url":"","labels":[],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:27.845Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:27.831Z"},"status":"completed","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:27.859Z","queuedAt":"2027-01-02T13:36:27.859Z","startedAt":"2027-01-02T13:36:27.873Z","finishedAt":"2027-01-02T13:36:29.705Z","result":{"summary":"Fix the form\n\nIt keeps its state.","artifacts":[],"prUrl":"http://127.0.0.1:40071/acme/web/pull/1","branch":"brevi/t-k5iw4q","baseBranch":"main","commit":"de4acee109ca01b891f8ecf8e5fbcfcfa965bc1c","costTotals":{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":1.0,"estimated":false,"byModel":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":1.0,"model":"sonnet","estimated":false}]}},"proof":{"commit":"de4acee109ca01b891f8ecf8e5fbcfcfa965bc1c","status":"green","checks":[{"command":"make `test`","exitCode":0,"durationMs":1200,"log":"check.log"}]},"attempts":[{"number":1,"startedAt":"2027-01-02T13:36:27.873Z","finishedAt":"2027-01-02T13:36:29.705Z","outcome":"completed"}],"costs":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":1.0,"label":"implement","provider":"claude","model":"sonnet","estimated":false}],"costTotals":{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":1.0,"estimated":false,"byModel":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":1.0,"model":"sonnet","estimated":false}]},"prUrl":"http://127.0.0.1:40071/acme/web/pull/1","prState":"merged"}','2027-01-02T13:36:28.000Z','web','sonnet',1,0,1,1.0);
INSERT INTO "runs" VALUES(2,'20270102-133629-2yk75xxp','T-GDO3ZX','T-GDO3ZX',1,'http://127.0.0.1:40071/acme/web/pull/2','open','2027-01-02T13:36:30.227Z','{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"sharesPull":true,"posts":[],"staysShown":false,"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133629-2yk75xxp","ticket":{"id":"T-GDO3ZX","identifier":"T-GDO3ZX","title":"first","description":"","url":"","labels":[],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:29.908Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:29.908Z"},"status":"completed","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:29.908Z","queuedAt":"2027-01-02T13:36:29.908Z","startedAt":"2027-01-02T13:36:29.909Z","finishedAt":"2027-01-02T13:36:30.227Z","result":{"summary":"Fix the form\n\nIt keeps its state.","artifacts":[],"prUrl":"http://127.0.0.1:40071/acme/web/pull/2","branch":"brevi/t-gdo3zx","baseBranch":"main","commit":"6249862734f3d2db1a353c328831fa0ccc2ab1dd","costTotals":{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":2.0,"estimated":false,"byModel":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":2.0,"model":"sonnet","estimated":false}]}},"proof":{"commit":"6249862734f3d2db1a353c328831fa0ccc2ab1dd","status":"green","checks":[{"command":"make `test`","exitCode":0,"durationMs":1200,"log":"check.log"}]},"attempts":[{"number":1,"startedAt":"2027-01-02T13:36:29.909Z","finishedAt":"2027-01-02T13:36:30.227Z","outcome":"completed"}],"costs":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":2.0,"label":"implement","provider":"claude","model":"sonnet","estimated":false}],"costTotals":{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":2.0,"estimated":false,"byModel":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":2.0,"model":"sonnet","estimated":false}]},"prUrl":"http://127.0.0.1:40071/acme/web/pull/2","prState":"open"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(3,'20270102-133630-adt5u457','T-GDO3ZX','T-GDO3ZX',1,'http://127.0.0.1:40071/acme/web/pull/2','open','2027-01-02T13:36:31.133Z','{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"followUp":{"headRemote":"acme/web","headBranch":"brevi/t-gdo3zx","baseBranch":"main","feedback":"## Comments\n\nmaintainer:\n> Please rename it.","threadIds":[]},"pull":{"nodeId":"Pull_4294967298","openedAt":"2027-01-02T13:36:30.000Z","heads":["6249862734f3d2db1a353c328831fa0ccc2ab1dd","bc5b3d70ed66434c7dc9651f36e07845519988df","cad47e76930fbd8c98f7158e95591485f7a79b04"],"followUps":1,"tried":[],"takenRemarks":["comment-4294967299"],"answeredRemarks":["comment-4294967299"],"isFirstPassGreen":true,"wasEdited":false,"earlierUsd":2.0},"sharesPull":false,"round":{"number":1,"head":"bc5b3d70ed66434c7dc9651f36e07845519988df","causes":["reviews"],"remarkIds":["comment-4294967299"],"questions":[]},"posts":[],"staysShown":false,"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133630-adt5u457","ticket":{"id":"T-GDO3ZX","identifier":"T-GDO3ZX","title":"first","description":"","url":"","labels":[],"state":"in_review","repo":"web","updatedAt":"2027-01-02T13:36:30.227Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:29.908Z"},"status":"completed","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:30.264Z","queuedAt":"2027-01-02T13:36:30.663Z","startedAt":"2027-01-02T13:36:30.268Z","finishedAt":"2027-01-02T13:36:31.133Z","result":{"summary":"Fix the form\n\nIt keeps its state.","artifacts":[],"prUrl":"http://127.0.0.1:40071/acme/web/pull/2","branch":"brevi/t-gdo3zx","baseBranch":"main","commit":"cad47e76930fbd8c98f7158e95591485f7a79b04","costTotals":{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":0.5,"estimated":false,"byModel":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":0.5,"model":"sonnet","estimated":false}]}},"proof":{"commit":"cad47e76930fbd8c98f7158e95591485f7a79b04","status":"green","checks":[{"command":"make `test`","exitCode":0,"durationMs":1200,"log":"check.log"}]},"attempts":[{"number":1,"startedAt":"2027-01-02T13:36:30.268Z","finishedAt":"2027-01-02T13:36:30.526Z","outcome":"completed"},{"number":2,"startedAt":"2027-01-02T13:36:30.673Z","kind":"follow-up","finishedAt":"2027-01-02T13:36:31.133Z","outcome":"completed"}],"costs":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":0.5,"label":"implement","provider":"claude","model":"sonnet","estimated":false}],"costTotals":{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":0.5,"estimated":false,"byModel":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":0.5,"model":"sonnet","estimated":false}]},"prUrl":"http://127.0.0.1:40071/acme/web/pull/2","prState":"open","autopilot":{"enabled":true,"rounds":1}}','2027-01-02T13:36:30.000Z','web','sonnet',1,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(4,'20270102-133631-pabqycvi','T-KIJ7EM','T-KIJ7EM',1,NULL,NULL,'2027-01-02T13:36:31.329Z','{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"sharesPull":false,"posts":[],"staysShown":false,"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133631-pabqycvi","ticket":{"id":"T-KIJ7EM","identifier":"T-KIJ7EM","title":"failed","description":"","url":"","labels":[],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:31.195Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:31.195Z"},"status":"failed","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:31.195Z","queuedAt":"2027-01-02T13:36:31.195Z","startedAt":"2027-01-02T13:36:31.206Z","finishedAt":"2027-01-02T13:36:31.329Z","error":"No changes.","errorCode":"no-changes","attempts":[{"number":1,"startedAt":"2027-01-02T13:36:31.206Z","finishedAt":"2027-01-02T13:36:31.329Z","outcome":"failed","error":"No changes."}],"costs":[]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(5,'20270102-133631-5vyf2fqr','T-CSOML5','T-CSOML5',1,NULL,NULL,NULL,'{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"sharesPull":false,"posts":[],"staysShown":false,"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133631-5vyf2fqr","ticket":{"id":"T-CSOML5","identifier":"T-CSOML5","title":"archived","description":"","url":"","labels":[],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:31.406Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:31.406Z"},"status":"failed","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:31.406Z","queuedAt":"2027-01-02T13:36:31.406Z","startedAt":"2027-01-02T13:36:31.407Z","finishedAt":"2027-01-02T13:36:31.468Z","archivedAt":"2027-01-02T13:36:31.509Z","error":"Stalled.","errorCode":"stall","attempts":[{"number":1,"startedAt":"2027-01-02T13:36:31.407Z","finishedAt":"2027-01-02T13:36:31.468Z","outcome":"failed","error":"Stalled."}],"costs":[]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(6,'20270102-133631-766ldarq','T-E6NEHN','T-E6NEHN',0,NULL,NULL,NULL,'{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"sharesPull":false,"posts":[],"staysShown":false,"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133631-766ldarq","ticket":{"id":"T-E6NEHN","identifier":"T-E6NEHN","title":"plan","description":"","url":"","labels":["plan"],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:31.541Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:31.541Z"},"status":"waiting","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:31.541Z","queuedAt":"2027-01-02T13:36:31.541Z","startedAt":"2027-01-02T13:36:31.542Z","plan":{"text":"Look first."},"attempts":[{"number":1,"startedAt":"2027-01-02T13:36:31.542Z","finishedAt":"2027-01-02T13:36:31.609Z"}],"costs":[]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(7,'20270102-133631-rzjvvemi','T-6AJGK4','T-6AJGK4',0,NULL,NULL,NULL,'{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"sharesPull":false,"posts":[],"staysShown":false,"wait":{"cause":"usage-limit","agent":"exec","probes":0,"freeUsd":0.0},"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133631-rzjvvemi","ticket":{"id":"T-6AJGK4","identifier":"T-6AJGK4","title":"parked","description":"","url":"","labels":[],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:31.630Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:31.630Z"},"status":"waiting","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:31.630Z","queuedAt":"2027-01-02T13:36:31.630Z","startedAt":"2027-01-02T13:36:31.631Z","resumeAt":"2027-01-02T13:51:31.693Z","error":"At its limit.","errorCode":"usage-limit","attempts":[{"number":1,"startedAt":"2027-01-02T13:36:31.631Z","finishedAt":"2027-01-02T13:36:31.693Z","outcome":"limit","error":"At its limit."}],"costs":[]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(8,'20270102-133631-w7qubaug','T-UAVMUY','T-UAVMUY',0,NULL,NULL,NULL,'{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"sharesPull":false,"posts":[],"staysShown":false,"restarts":0,"steering":["Also the docs."],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133631-w7qubaug","ticket":{"id":"T-UAVMUY","identifier":"T-UAVMUY","title":"leased","description":"","url":"","labels":[],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:31.721Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:31.721Z"},"status":"running","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:31.721Z","queuedAt":"2027-01-02T13:36:31.721Z","startedAt":"2027-01-02T13:36:31.721Z","attempts":[{"number":1,"startedAt":"2027-01-02T13:36:31.721Z"}],"costs":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":0.25,"label":"implement","provider":"claude","model":"sonnet","estimated":false}],"costTotals":{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":0.25,"estimated":false,"byModel":[{"inputTokens":0,"outputTokens":100,"cacheReadTokens":0,"cacheWriteTokens":0,"costUsd":0.25,"model":"sonnet","estimated":false}]}}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(9,'20270102-133631-a7qewp37','T-H6Z2TE','T-H6Z2TE',0,NULL,NULL,NULL,'{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"sharesPull":false,"posts":[],"staysShown":false,"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133631-a7qewp37","ticket":{"id":"T-H6Z2TE","identifier":"T-H6Z2TE","title":"cancelling","description":"","url":"","labels":[],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:31.829Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:31.829Z"},"status":"running","sandbox":{"provider":"bwrap","workerId":"wk-da9d4ab133"},"createdAt":"2027-01-02T13:36:31.829Z","queuedAt":"2027-01-02T13:36:31.829Z","startedAt":"2027-01-02T13:36:31.830Z","attempts":[{"number":1,"startedAt":"2027-01-02T13:36:31.830Z"}],"costs":[]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runs" VALUES(10,'20270102-133631-vdj4xkli','T-GPJYJS','T-GPJYJS',0,NULL,NULL,NULL,'{"order":{"recipe":{},"planFirst":false},"comments":[],"hasImages":false,"isByHand":false,"sharesPull":false,"posts":[],"staysShown":false,"restarts":0,"steering":[],"steeredThrough":0,"steeringOffered":0}','{"id":"20270102-133631-vdj4xkli","ticket":{"id":"T-GPJYJS","identifier":"T-GPJYJS","title":"queued","description":"","url":"","labels":[],"state":"todo","repo":"web","updatedAt":"2027-01-02T13:36:31.913Z","source":"task","priority":0,"createdAt":"2027-01-02T13:36:31.913Z"},"status":"queued","sandbox":{"provider":"bwrap"},"createdAt":"2027-01-02T13:36:31.913Z","queuedAt":"2027-01-02T13:36:31.913Z","queueReason":"Every worker that could take this run is at capacity.","attempts":[],"costs":[]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE spend (account TEXT PRIMARY KEY, usd REAL NOT NULL) WITHOUT ROWID;
INSERT INTO "spend" VALUES('day 2027-01-02',3.75);
INSERT INTO "spend" VALUES('ticket T-GDO3ZX',2.5);
INSERT INTO "spend" VALUES('ticket T-K5IW4Q',1.0);
INSERT INTO "spend" VALUES('ticket T-UAVMUY',0.25);
CREATE TABLE tasks (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO "tasks" VALUES(1,'T-K5IW4Q','done','{"id":"T-K5IW4Q","title":"merged","description":"","repo":"web","priority":0,"labels":[],"base":null,"verify":null,"blocked_by":[],"status":"done","run_id":"20270102-133627-wrppb2dd","version":5,"created_by":null,"created_at":"2027-01-02T13:36:27.831Z","updated_at":"2027-01-02T13:36:29.856Z"}');
INSERT INTO "tasks" VALUES(2,'T-GDO3ZX','in_review','{"id":"T-GDO3ZX","title":"first","description":"","repo":"web","priority":0,"labels":[],"base":null,"verify":null,"blocked_by":[],"status":"in_review","run_id":"20270102-133630-adt5u457","version":10,"created_by":null,"created_at":"2027-01-02T13:36:29.908Z","updated_at":"2027-01-02T13:36:31.133Z"}');
INSERT INTO "tasks" VALUES(3,'T-KIJ7EM','blocked','{"id":"T-KIJ7EM","title":"failed","description":"","repo":"web","priority":0,"labels":[],"base":null,"verify":null,"blocked_by":[],"status":"blocked","run_id":"20270102-133631-pabqycvi","version":3,"created_by":null,"created_at":"2027-01-02T13:36:31.195Z","updated_at":"2027-01-02T13:36:31.329Z"}');
INSERT INTO "tasks" VALUES(4,'T-CSOML5','blocked','{"id":"T-CSOML5","title":"archived","description":"","repo":"web","priority":0,"labels":[],"base":null,"verify":null,"blocked_by":[],"status":"blocked","run_id":"20270102-133631-5vyf2fqr","version":3,"created_by":null,"created_at":"2027-01-02T13:36:31.406Z","updated_at":"2027-01-02T13:36:31.469Z"}');
INSERT INTO "tasks" VALUES(5,'T-E6NEHN','in_progress','{"id":"T-E6NEHN","title":"plan","description":"","repo":"web","priority":0,"labels":["plan"],"base":null,"verify":null,"blocked_by":[],"status":"in_progress","run_id":"20270102-133631-766ldarq","version":3,"created_by":null,"created_at":"2027-01-02T13:36:31.541Z","updated_at":"2027-01-02T13:36:31.609Z"}');
INSERT INTO "tasks" VALUES(6,'T-6AJGK4','in_progress','{"id":"T-6AJGK4","title":"parked","description":"","repo":"web","priority":0,"labels":[],"base":null,"verify":null,"blocked_by":[],"status":"in_progress","run_id":"20270102-133631-rzjvvemi","version":3,"created_by":null,"created_at":"2027-01-02T13:36:31.630Z","updated_at":"2027-01-02T13:36:31.693Z"}');
INSERT INTO "tasks" VALUES(7,'T-UAVMUY','in_progress','{"id":"T-UAVMUY","title":"leased","description":"","repo":"web","priority":0,"labels":[],"base":null,"verify":null,"blocked_by":[],"status":"in_progress","run_id":"20270102-133631-w7qubaug","version":3,"created_by":null,"created_at":"2027-01-02T13:36:31.721Z","updated_at":"2027-01-02T13:36:31.778Z"}');
INSERT INTO "tasks" VALUES(8,'T-H6Z2TE','in_progress','{"id":"T-H6Z2TE","title":"cancelling","description":"","repo":"web","priority":0,"labels":[],"base":null,"verify":null,"blocked_by":[],"status":"in_progress","run_id":"20270102-133631-a7qewp37","version":3,"created_by":null,"created_at":"2027-01-02T13:36:31.829Z","updated_at":"2027-01-02T13:36:31.865Z"}');
INSERT INTO "tasks" VALUES(9,'T-GPJYJS','todo','{"id":"T-GPJYJS","title":"queued","description":"","repo":"web","priority":0,"labels":[],"base":null,"verify":null,"blocked_by":[],"status":"todo","run_id":"20270102-133631-vdj4xkli","version":2,"created_by":null,"created_at":"2027-01-02T13:36:31.913Z","updated_at":"2027-01-02T13:36:31.914Z"}');
CREATE TABLE timeline (
    position INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    type TEXT NOT NULL,
    repo TEXT,
    task_id TEXT,
    run_id TEXT,
    worker_id TEXT
);
INSERT INTO "timeline" VALUES(1,'2027-01-02T13:36:26.928Z','worker.online',NULL,NULL,NULL,'wk-da9d4ab133');
INSERT INTO "timeline" VALUES(2,'2027-01-02T13:36:27.845Z','task.created','web','T-K5IW4Q',NULL,NULL);
INSERT INTO "timeline" VALUES(3,'2027-01-02T13:36:27.866Z','task.updated','web','T-K5IW4Q','20270102-133627-wrppb2dd',NULL);
INSERT INTO "timeline" VALUES(4,'2027-01-02T13:36:27.866Z','run.queued','web','T-K5IW4Q','20270102-133627-wrppb2dd',NULL);
INSERT INTO "timeline" VALUES(5,'2027-01-02T13:36:27.989Z','task.in_progress','web','T-K5IW4Q','20270102-133627-wrppb2dd',NULL);
INSERT INTO "timeline" VALUES(6,'2027-01-02T13:36:27.989Z','run.finalizing','web','T-K5IW4Q','20270102-133627-wrppb2dd','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(7,'2027-01-02T13:36:29.705Z','task.in_review','web','T-K5IW4Q','20270102-133627-wrppb2dd',NULL);
INSERT INTO "timeline" VALUES(8,'2027-01-02T13:36:29.705Z','run.completed','web','T-K5IW4Q','20270102-133627-wrppb2dd','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(9,'2027-01-02T13:36:29.856Z','task.done','web','T-K5IW4Q','20270102-133627-wrppb2dd',NULL);
INSERT INTO "timeline" VALUES(10,'2027-01-02T13:36:29.908Z','task.created','web','T-GDO3ZX',NULL,NULL);
INSERT INTO "timeline" VALUES(11,'2027-01-02T13:36:29.908Z','task.updated','web','T-GDO3ZX','20270102-133629-2yk75xxp',NULL);
INSERT INTO "timeline" VALUES(12,'2027-01-02T13:36:29.908Z','run.queued','web','T-GDO3ZX','20270102-133629-2yk75xxp',NULL);
INSERT INTO "timeline" VALUES(13,'2027-01-02T13:36:29.975Z','task.in_progress','web','T-GDO3ZX','20270102-133629-2yk75xxp',NULL);
INSERT INTO "timeline" VALUES(14,'2027-01-02T13:36:29.975Z','run.finalizing','web','T-GDO3ZX','20270102-133629-2yk75xxp','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(15,'2027-01-02T13:36:30.227Z','task.in_review','web','T-GDO3ZX','20270102-133629-2yk75xxp',NULL);
INSERT INTO "timeline" VALUES(16,'2027-01-02T13:36:30.228Z','run.completed','web','T-GDO3ZX','20270102-133629-2yk75xxp','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(17,'2027-01-02T13:36:30.268Z','task.todo','web','T-GDO3ZX','20270102-133630-adt5u457',NULL);
INSERT INTO "timeline" VALUES(18,'2027-01-02T13:36:30.268Z','run.queued','web','T-GDO3ZX','20270102-133630-adt5u457',NULL);
INSERT INTO "timeline" VALUES(19,'2027-01-02T13:36:30.429Z','task.in_progress','web','T-GDO3ZX','20270102-133630-adt5u457',NULL);
INSERT INTO "timeline" VALUES(20,'2027-01-02T13:36:30.429Z','run.finalizing','web','T-GDO3ZX','20270102-133630-adt5u457','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(21,'2027-01-02T13:36:30.526Z','task.in_review','web','T-GDO3ZX','20270102-133630-adt5u457',NULL);
INSERT INTO "timeline" VALUES(22,'2027-01-02T13:36:30.534Z','run.completed','web','T-GDO3ZX','20270102-133630-adt5u457','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(23,'2027-01-02T13:36:30.663Z','task.todo','web','T-GDO3ZX','20270102-133630-adt5u457',NULL);
INSERT INTO "timeline" VALUES(24,'2027-01-02T13:36:30.663Z','run.queued','web','T-GDO3ZX','20270102-133630-adt5u457','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(25,'2027-01-02T13:36:30.898Z','task.in_progress','web','T-GDO3ZX','20270102-133630-adt5u457',NULL);
INSERT INTO "timeline" VALUES(26,'2027-01-02T13:36:30.898Z','run.finalizing','web','T-GDO3ZX','20270102-133630-adt5u457','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(27,'2027-01-02T13:36:31.133Z','task.in_review','web','T-GDO3ZX','20270102-133630-adt5u457',NULL);
INSERT INTO "timeline" VALUES(28,'2027-01-02T13:36:31.133Z','run.completed','web','T-GDO3ZX','20270102-133630-adt5u457','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(29,'2027-01-02T13:36:31.195Z','task.created','web','T-KIJ7EM',NULL,NULL);
INSERT INTO "timeline" VALUES(30,'2027-01-02T13:36:31.195Z','task.updated','web','T-KIJ7EM','20270102-133631-pabqycvi',NULL);
INSERT INTO "timeline" VALUES(31,'2027-01-02T13:36:31.195Z','run.queued','web','T-KIJ7EM','20270102-133631-pabqycvi',NULL);
INSERT INTO "timeline" VALUES(32,'2027-01-02T13:36:31.329Z','task.blocked','web','T-KIJ7EM','20270102-133631-pabqycvi',NULL);
INSERT INTO "timeline" VALUES(33,'2027-01-02T13:36:31.329Z','run.failed','web','T-KIJ7EM','20270102-133631-pabqycvi','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(34,'2027-01-02T13:36:31.406Z','task.created','web','T-CSOML5',NULL,NULL);
INSERT INTO "timeline" VALUES(35,'2027-01-02T13:36:31.406Z','task.updated','web','T-CSOML5','20270102-133631-5vyf2fqr',NULL);
INSERT INTO "timeline" VALUES(36,'2027-01-02T13:36:31.406Z','run.queued','web','T-CSOML5','20270102-133631-5vyf2fqr',NULL);
INSERT INTO "timeline" VALUES(37,'2027-01-02T13:36:31.469Z','task.blocked','web','T-CSOML5','20270102-133631-5vyf2fqr',NULL);
INSERT INTO "timeline" VALUES(38,'2027-01-02T13:36:31.469Z','run.failed','web','T-CSOML5','20270102-133631-5vyf2fqr','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(39,'2027-01-02T13:36:31.541Z','task.created','web','T-E6NEHN',NULL,NULL);
INSERT INTO "timeline" VALUES(40,'2027-01-02T13:36:31.541Z','task.updated','web','T-E6NEHN','20270102-133631-766ldarq',NULL);
INSERT INTO "timeline" VALUES(41,'2027-01-02T13:36:31.541Z','run.queued','web','T-E6NEHN','20270102-133631-766ldarq',NULL);
INSERT INTO "timeline" VALUES(42,'2027-01-02T13:36:31.609Z','task.in_progress','web','T-E6NEHN','20270102-133631-766ldarq',NULL);
INSERT INTO "timeline" VALUES(43,'2027-01-02T13:36:31.609Z','run.waiting','web','T-E6NEHN','20270102-133631-766ldarq','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(44,'2027-01-02T13:36:31.630Z','task.created','web','T-6AJGK4',NULL,NULL);
INSERT INTO "timeline" VALUES(45,'2027-01-02T13:36:31.630Z','task.updated','web','T-6AJGK4','20270102-133631-rzjvvemi',NULL);
INSERT INTO "timeline" VALUES(46,'2027-01-02T13:36:31.631Z','run.queued','web','T-6AJGK4','20270102-133631-rzjvvemi',NULL);
INSERT INTO "timeline" VALUES(47,'2027-01-02T13:36:31.693Z','task.in_progress','web','T-6AJGK4','20270102-133631-rzjvvemi',NULL);
INSERT INTO "timeline" VALUES(48,'2027-01-02T13:36:31.694Z','run.waiting','web','T-6AJGK4','20270102-133631-rzjvvemi','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(49,'2027-01-02T13:36:31.721Z','task.created','web','T-UAVMUY',NULL,NULL);
INSERT INTO "timeline" VALUES(50,'2027-01-02T13:36:31.721Z','task.updated','web','T-UAVMUY','20270102-133631-w7qubaug',NULL);
INSERT INTO "timeline" VALUES(51,'2027-01-02T13:36:31.721Z','run.queued','web','T-UAVMUY','20270102-133631-w7qubaug',NULL);
INSERT INTO "timeline" VALUES(52,'2027-01-02T13:36:31.778Z','task.in_progress','web','T-UAVMUY','20270102-133631-w7qubaug',NULL);
INSERT INTO "timeline" VALUES(53,'2027-01-02T13:36:31.778Z','run.running','web','T-UAVMUY','20270102-133631-w7qubaug','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(54,'2027-01-02T13:36:31.829Z','task.created','web','T-H6Z2TE',NULL,NULL);
INSERT INTO "timeline" VALUES(55,'2027-01-02T13:36:31.829Z','task.updated','web','T-H6Z2TE','20270102-133631-a7qewp37',NULL);
INSERT INTO "timeline" VALUES(56,'2027-01-02T13:36:31.829Z','run.queued','web','T-H6Z2TE','20270102-133631-a7qewp37',NULL);
INSERT INTO "timeline" VALUES(57,'2027-01-02T13:36:31.865Z','task.in_progress','web','T-H6Z2TE','20270102-133631-a7qewp37',NULL);
INSERT INTO "timeline" VALUES(58,'2027-01-02T13:36:31.865Z','run.running','web','T-H6Z2TE','20270102-133631-a7qewp37','wk-da9d4ab133');
INSERT INTO "timeline" VALUES(59,'2027-01-02T13:36:31.913Z','task.created','web','T-GPJYJS',NULL,NULL);
INSERT INTO "timeline" VALUES(60,'2027-01-02T13:36:31.914Z','task.updated','web','T-GPJYJS','20270102-133631-vdj4xkli',NULL);
INSERT INTO "timeline" VALUES(61,'2027-01-02T13:36:31.914Z','run.queued','web','T-GPJYJS','20270102-133631-vdj4xkli',NULL);
CREATE TABLE tokens (id TEXT PRIMARY KEY, secret_hash TEXT NOT NULL, body TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "tokens" VALUES('tok_c4f7ccd2b15e','43c009ad2f51b0022cf264cd6c11b2f969e391730a8c8180095efe1ff43b341b','{"id":"tok_c4f7ccd2b15e","name":"ci","machine":null,"scopes":["runs:read"],"created_at":"2027-01-02T13:36:31.950Z","last_used_at":null}');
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
INSERT INTO "usage" VALUES('2027-01-02','wk-da9d4ab133','web','claude','sonnet',0,400,0,0,3.75);
CREATE TABLE webhook_deliveries (position INTEGER PRIMARY KEY, webhook_id TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE webhooks (id TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX runs_by_identifier ON runs (identifier);
CREATE INDEX unfinished_runs ON runs (position) WHERE NOT finished;
CREATE INDEX runs_by_ticket ON runs (ticket_id);
CREATE INDEX runs_by_pull ON runs (pr_url) WHERE pr_url IS NOT NULL;
CREATE INDEX runs_with_open_pull ON runs (position) WHERE pr_state IN ('open', 'draft');
CREATE INDEX shown_runs ON runs (shown_since) WHERE shown_since IS NOT NULL;
CREATE INDEX runs_by_status ON runs (json_extract(body, '$.status'));
CREATE INDEX runs_by_repo_and_status ON runs (json_extract(body, '$.ticket.repo'), json_extract(body, '$.status'));
CREATE INDEX pull_outcomes ON runs (
    pr_repo, pr_model, pr_opened_at, pr_state, pr_first_pass_green, pr_edited, pr_seconds_to_merge, pr_cost_usd
) WHERE pr_opened_at IS NOT NULL;
CREATE INDEX logs_with_tail ON logs (run_id) WHERE tail != x'';
CREATE INDEX live_leases ON leases (id) WHERE ending IS NULL;
CREATE INDEX tasks_by_status ON tasks (status, position);
CREATE INDEX tasks_by_repo_and_status ON tasks (json_extract(body, '$.repo'), status);
CREATE INDEX retained_by_time ON retained (until);
CREATE INDEX replays_by_expiry ON replays (expires_at);
CREATE INDEX deliveries_by_webhook ON webhook_deliveries (webhook_id);
COMMIT;
PRAGMA user_version = 1;
