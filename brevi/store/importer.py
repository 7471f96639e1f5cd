"""Bringing in the home of the TypeScript brevi. Nothing in it is changed, unless it is this home too."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

import msgspec
import trio
from pydantic import TypeAdapter, ValidationError

from brevi.protocol.base import DEFERRED, Identifier, explain
from brevi.protocol.errors import InvalidError
from brevi.protocol.work.runs import Run, Ticket
from brevi.protocol.worker import codec
from brevi.rules.lifecycle.imports import imported_state
from brevi.rules.memories import Memory, memory_key
from brevi.rules.pulls import records as record_rules
from brevi.rules.pulls.stats import outcome_of
from brevi.store.event_log import LogExtent
from brevi.store.fleet import load_fleet, save_fleet
from brevi.store.store import Store, Table
from brevi.store.tables.memories import load_memories, save_memories
from brevi.store.tables.pulls import load_pull, save_pull
from brevi.store.tables.revisions import mark_queued, was_ever_queued
from brevi.store.tables.runs import LOGS, RUNS, load_run
from brevi.system.clock import format_time, timestamp
from brevi.system.config_file import load_config, read_config_document
from brevi.system.files import replace_file

_PLACES = Table[tuple[int, str]](upsert="UPDATE runs SET position = ? WHERE id = ?", to_row=lambda place: place)
_RUN_ID: TypeAdapter[str] = TypeAdapter(Identifier)
_MEMORIES = TypeAdapter(list[Memory], config=DEFERRED)


@dataclass
class ImportSummary:
    """How much of each kind an import brought in, and what it had to leave."""

    runs: int = 0
    requeued: int = 0
    memories: int = 0
    workers: int = 0
    settings: bool = False
    warnings: list[str] = field(default_factory=list)


def awaits_import(store: Store) -> bool:
    """Is this a first start on the TypeScript brevi's own home?"""
    return not store.query("SELECT 1 FROM runs LIMIT 1") and any(store.home.glob("runs/*/run.json"))


async def import_home(store: Store, source: Path) -> ImportSummary:
    """Copy the files of the home `source`, then commit the rest as one transaction. What is here is left alone."""
    if not any((source / name).exists() for name in ("config.json", "runs", "fleet.json", "memories")):
        raise InvalidError(f"{source} is not a brevi home; name the folder that holds config.json and runs/.")
    done = ImportSummary()
    if not source.samefile(store.home):
        load_config(source)  # so that a broken one stops the import before anything is copied
        _import_workers(store, source, done)
        _import_settings(store.home, source, done)
        _copy_missing(source / "ccusage", store.home / "ccusage")
    _import_memories(store, source, done)
    _import_runs(store, source, done)
    os.sync()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(store.write_forever)
        await store.committed()
        nursery.cancel_scope.cancel()
    return done


def _import_settings(home: Path, source: Path, done: ImportSummary) -> None:
    theirs = read_config_document(source)
    ours = read_config_document(home)
    if theirs and not ours:
        replace_file(home / "config.json", (source / "config.json").read_bytes())
        done.settings = True
    elif theirs and theirs != ours:
        done.warnings.append(
            f"{home / 'config.json'} has settings of its own, so {source / 'config.json'} was not used."
        )


def _import_workers(store: Store, source: Path, done: ImportSummary) -> None:
    ours = load_fleet(store.home)
    known = {worker.id for worker in ours.workers}
    new = [worker for worker in load_fleet(source).workers if worker.id not in known and not worker.local]
    if new:
        ours.workers += new
        save_fleet(store, lambda: ours)
        done.workers = len(new)


def _import_memories(store: Store, source: Path, done: ImportSummary) -> None:
    stored = load_memories(store)
    for path in sorted(source.glob("memories/*.json")):
        remote = memory_key(unquote(path.stem))
        try:
            theirs = _MEMORIES.validate_json(path.read_bytes())
        except ValidationError as error:
            done.warnings.append(f"Skipped {path} ({explain(error)}).")
            continue
        ours = stored.get(remote, [])
        known = {memory.id for memory in ours} | {memory.text for memory in ours}
        new = [memory for memory in theirs if memory.id not in known and memory.text not in known]
        if new:
            save_memories(store, remote, sorted(ours + new, key=lambda each: each.updated_at, reverse=True))
            done.memories += len(new)


def _import_runs(store: Store, source: Path, done: ImportSummary) -> None:
    """Stage the runs that this home lacks, behind those that it has."""
    known = {run_id for (run_id,) in store.query("SELECT id FROM runs")}
    busy = {ticket_id for (ticket_id,) in store.query("SELECT ticket_id FROM runs WHERE NOT finished")}
    folders = [path for path in source.glob("runs/*/") if path.name not in known and _is_run(path, done)]
    position = store.query("SELECT coalesce(min(position), 0) FROM runs")[0][0]
    for run in sorted((_read_run(folder, done) for folder in folders), key=lambda run: run.created_at, reverse=True):
        log = _copy_files(source / "runs" / run.id, store.run_directory(run.id))
        state = imported_state(run, timestamp(), is_superseded=run.ticket.id in busy)
        done.requeued += not state.is_finished
        busy.add(run.ticket.id)
        if not was_ever_queued(store, run.ticket.id):
            mark_queued(store, run.ticket.id, run.ticket.updated_at)
        store.put(RUNS, run.id, state)
        store.put(LOGS, run.id, (run.id, log))
        _import_pull(store, state.run)
        position = min(position, 0) - 1  # behind every run that is already here
        store.put(_PLACES, run.id, (position, run.id))
        done.runs += 1


def _import_pull(store: Store, run: Run) -> None:
    """Record the run's pull request. Runs come newest first, so the newest of those that share one holds it."""
    if run.pr_url is None:
        return
    pull = load_pull(store, run.pr_url) or record_rules.first_record(run.pr_url, run).replace(state=run.pr_state)
    pull = record_rules.with_run(pull, run.id)
    states = [load_run(store, run_id) for run_id in pull.run_ids]
    save_pull(store, pull, outcome_of(pull, [state.run for state in states if state]))


def _is_run(folder: Path, done: ImportSummary) -> bool:
    try:
        _RUN_ID.validate_python(folder.name)
    except ValidationError:
        done.warnings.append(f"Skipped {folder}, whose name is not a run's id.")
        return False
    return (folder / "run.json").exists() or (folder / "events.jsonl").exists()


def _read_run(folder: Path, done: ImportSummary) -> Run:
    """The folder's run, or a failed stand-in if its record cannot be read."""
    path = folder / "run.json"
    try:
        run = Run.model_validate_json(codec.well_formed(path.read_bytes()))
    except (OSError, ValueError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        problem = f"{path} could not be read ({cause})"
        done.warnings.append(f"{problem}; the run is listed as failed, with its events and artifacts.")
        then = format_time(datetime.fromtimestamp(folder.stat().st_mtime, UTC))
        ticket = Ticket(id=folder.name, identifier=folder.name, title="A run whose record was damaged", updated_at=then)
        return Run(id=folder.name, ticket=ticket, status="failed", error=problem, created_at=then, finished_at=then)
    return run.replace(
        id=folder.name,
        ticket=run.ticket.replace(source="linear"),  # its only source
        sandbox=run.sandbox.replace(retained_until=None),  # no worker of ours holds that disk
    )


def _copy_files(source: Path, target: Path) -> LogExtent:
    """Copy a run's folder, keeping only the whole events in its log. If any are dropped, the original stays too."""
    if source != target:
        _copy_missing(source, target)
    log = target / "events.jsonl"
    original = target / "events.original.jsonl"
    length = LogExtent()
    origin = source / original.name if (source / original.name).exists() else source / log.name
    if not origin.exists():
        return length
    draft = target / ".draft-events"
    with draft.open("wb") as kept:
        for line in _whole_events(origin):
            length.size = length.size + kept.write(line + b"\n")
            length.lines = length.lines + 1
    if length.size != origin.stat().st_size and not original.exists():
        shutil.copyfile(origin, original)
    draft.replace(log)
    return length


def _whole_events(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        for line in file:
            try:
                event = codec.well_formed(line.strip())
                codec.read_event_head(event)
            except (ValueError, msgspec.DecodeError):
                continue
            yield event


def _copy_missing(source: Path, target: Path) -> None:
    for path in source.rglob("*"):
        copy = target / path.relative_to(source)
        if path.is_file() and not path.is_symlink() and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy.with_name(".draft-copy")).replace(copy)
