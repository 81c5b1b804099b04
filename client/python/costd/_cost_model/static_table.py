"""Finds the rows of a table in the format of Paddle's static_op_benchmark.json."""

import importlib.util
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from costd._models.files import PathLike, read_json
from costd._rpc import api
from costd._rpc.connection import ask
from costd.errors import InvalidArgumentError, NotFoundError

Row: TypeAlias = dict[str, Any]
Table: TypeAlias = PathLike | Sequence[Mapping[str, Any]]

FORWARD, BACKWARD = "paddle_gpu_time", "paddle_gpu_time_backward"
NO_TIME = "--"
_PADDLES_NAME = "static_op_benchmark"
_BUILT_IN_NAME = "costd"


def _checked(rows: object, what: str) -> list[Row]:
    if not isinstance(rows, Sequence) or isinstance(rows, str):
        raise InvalidArgumentError(f"{what} must be a list of rows, as {_PADDLES_NAME}.json is")
    for index, row in enumerate(rows):
        for key in ("op", "config"):
            if not isinstance(row, Mapping) or not isinstance(row.get(key), str):
                raise InvalidArgumentError(f"row {index} of {what} needs the text '{key}'")
    return [dict(row) for row in rows]


def _paddles_file() -> Path | None:
    # Importing Paddle would take seconds.
    try:
        spec = importlib.util.find_spec("paddle")
    except ValueError:
        return None
    folders = (spec.submodule_search_locations or []) if spec else []
    paths = (Path(folder, "cost_model", f"{_PADDLES_NAME}.json") for folder in folders)
    return next((path for path in paths if path.is_file()), None)


def _list_tables(table: str | None = None) -> api.ListStaticTablesResponse:
    request = api.ListStaticTablesRequest(table=table)
    return ask("ListStaticTables", request, api.ListStaticTablesResponse)


def _only_stored_table() -> str:
    names = [table.name for table in _list_tables().tables]
    # A user's own goes before the one that a store starts with.
    names = [name for name in names if name != _BUILT_IN_NAME] or names
    if not names:
        raise NotFoundError(
            "there is no static table; pass CostModel(table=path), install paddlepaddle, or store "
            "one with costd.import_static_table(path)"
        )
    if len(names) > 1 and _PADDLES_NAME not in names:
        raise InvalidArgumentError(
            f"the store has the static tables {names}; choose with CostModel(stored_table=name)"
        )
    return _PADDLES_NAME if _PADDLES_NAME in names else names[0]


def _time_text(row: api.StaticRow, spelling: str, field: str) -> str:
    """A table that an older costd stored has only the number."""
    return spelling or (repr(getattr(row, field) / 1000) if row.HasField(field) else NO_TIME)


def _stored_rows(table: str) -> list[Row]:
    rows = []
    for op in _list_tables(table).ops:
        request = api.GetStaticRowsRequest(op=op.op, dtype="any", table=table)
        rows += [
            {
                "name": row.name,
                "op": row.op,
                "config": row.config,
                FORWARD: _time_text(row, row.forward_text, "forward_us"),
                BACKWARD: _time_text(row, row.forward_and_backward_text, "forward_and_backward_us"),
            }
            for row in ask("GetStaticRows", request, api.GetStaticRowsResponse).rows
        ]
    return rows


def load_rows(table: Table | None, stored_table: str | None) -> list[Row]:
    if table is None and stored_table is None:
        table = _paddles_file()
    if table is None:
        return _stored_rows(stored_table or _only_stored_table())
    if isinstance(table, str | os.PathLike):
        return _checked(read_json(Path(table).expanduser()), os.fspath(table))
    return _checked(table, "the table")
