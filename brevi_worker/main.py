"""The entry point of brevi-worker."""

from brevi.system.imports import import_for_good


def main() -> None:
    import_for_good("brevi_worker.command").work(prog_name="brevi-worker")
