-- A page of one status in one repository, without a search through either.
DROP INDEX tasks_by_repo;
DROP INDEX runs_by_repo;
CREATE INDEX tasks_by_repo_and_status ON tasks (json_extract(body, '$.repo'), status);
CREATE INDEX runs_by_repo_and_status ON runs (json_extract(body, '$.ticket.repo'), json_extract(body, '$.status'));
