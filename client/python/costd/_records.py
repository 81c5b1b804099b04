"""The calls that bring records into the store, take them out again, and restore it."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from costd._models.files import PathLike, map_file, replacing
from costd._models.kinds import Model
from costd._models.served import DeploymentOptions, prepare_served
from costd._models.upload import chunks
from costd._planning import ClusterLike, cluster_message
from costd._results.classes import from_message
from costd._rpc import api
from costd._rpc.connection import ask, receive
from costd._rpc.pages import pages
from costd._rpc.status import warn
from costd._runs.observations import RunReader
from costd.errors import InvalidArgumentError
from costd.results import Import, ImportCount

if TYPE_CHECKING:
    from typing_extensions import Unpack


def import_records(
    *paths: PathLike,
    label: str | None = None,
    device: str | None = None,
    engine: str | None = None,
    threads: int | None = None,
    dry_run: bool = False,
    cluster: ClusterLike | None = None,
    model: Model | None = None,
    **options: Unpack[DeploymentOptions],
) -> ImportCount:
    """Stores CSVs of op records or of whole runs, profiles, serving results and device specs.

    Returns how many op records were new, as an int that also has the `observation_count` of new
    runs and the `import_id`. With `dry_run` it checks and counts, and stores nothing.
    The results of a serving benchmark need their `model`, and take the options of
    `estimate_serving`, such as `tp`, for what they do not say. A training log needs its `model`
    too. `cluster` is what that, or a log of nccl-tests, was taken on.
    """
    request = api.ImportRecordsRequest(
        label=label, device=device, engine=engine, threads=threads, dry_run=dry_run
    )
    if cluster is not None:
        request.cluster.CopyFrom(cluster_message(cluster))
    if model is not None:
        _, workload, settings = prepare_served(model, options)
        request.served_workload.CopyFrom(workload)
        request.served_settings.CopyFrom(settings)
    elif options:
        raise TypeError(f"'{min(options)}' is for a serving benchmark's results; add their `model`")
    runs = RunReader(api.Workload(device=device, engine=engine, threads=threads))
    for path in (Path(each).expanduser() for each in paths):
        content = bytes(map_file(path))
        if (observations := runs.read(path, content)) is None:
            request.files.add(name=path.name, content=content)
        else:
            request.observations.extend(observations)
    reply = ask("ImportRecords", request, api.ImportRecordsResponse)
    warn(reply.notices)
    return ImportCount(reply.imported, reply.import_id or None, reply.observation_count)


def list_imports(*, limit: int | None = 50) -> list[Import]:
    """Newest first. A `limit` of None gives all."""
    replies = pages("ListImports", api.ListImportsRequest(), api.ListImportsResponse)
    found = (from_message(Import, each) for page in replies for each in page.imports)
    return list(itertools.islice(found, limit))


def remove_import(id: int) -> Import:
    """Undoes an import, and returns it as it was."""
    reply = ask("RemoveImport", api.RemoveImportRequest(id=id), api.RemoveImportResponse)
    return from_message(Import, reply.removed)


def export_records(
    path: PathLike,
    *,
    label: str | None = None,
    device: str | None = None,
    engine: str | None = None,
) -> int:
    """Writes the store's records as CSV, or those that match. Returns how many."""
    request = api.ExportRecordsRequest(label=label, device=device, engine=engine)
    count = 0
    with (
        replacing(path) as file,
        contextlib.closing(receive("ExportRecords", request, api.ExportRecordsResponse)) as pieces,
    ):
        for piece in pieces:
            file.write(piece.chunk)
            count += piece.exported
    return count


def restore_store(path: PathLike) -> str:
    """Puts a backup in the store's place. Returns where the server keeps what the store held."""
    path = Path(path).expanduser()
    if path.with_name(f"{path.name}-wal").exists():
        raise InvalidArgumentError(f"{path} is a store that is in use; back it up first")
    requests = (api.RestoreStoreRequest(chunk=chunk) for chunk in chunks(map_file(path)))
    return ask("RestoreStore", requests, api.RestoreStoreResponse).replaced_path
