"""Files that hold named arrays: npz, MATLAB and Parquet. A matrix gives `NAME[0]` and so on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from sim2real.core.errors import UserError
from sim2real.core.files import MEGABYTE, check_input
from sim2real.core.signals import Array, Signals
from sim2real.data.logs.table import Table, table_of_arrays

WIDEST = 100  # columns of a matrix, beyond which it is a picture or a scan


def check_unpacked(path: Path, size: int, megabytes: int) -> None:
    if size > megabytes * MEGABYTE:
        raise UserError(f"{path} unpacks to more than the limit of {megabytes} MB")


def read_npz(path: Path) -> Signals:
    with array_errors(path), np.load(path, allow_pickle=False) as file:
        return {name: _without_unpickling(file, name) for name in file.files}


def read_matlab(path: Path, megabytes: int) -> Signals:
    with array_errors(path), path.open("rb") as file:
        if scipy.io.matlab.matfile_version(file)[0] > 1:
            raise UserError(f"{path} is in MATLAB's format 7.3; save it again with -v7")
        numbers = sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(file))
        check_unpacked(path, 8 * numbers, megabytes)
        arrays = dict(_numeric_fields(scipy.io.loadmat(file, simplify_cells=True)))
    if not arrays:
        raise UserError(
            f"{path} holds no arrays of numbers. Only MATLAB can read a table or a timeseries; "
            "save it with writetable, or save its columns as arrays"
        )
    return arrays


def _numeric_fields(struct: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _numeric_fields(value, f"{path}{name}/")
        elif not name.startswith("__") and _is_numeric(value):
            yield path + name, np.asarray(value)


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "biuf"


def read_parquet(path: Path, names: Sequence[str] | None, megabytes: int) -> Signals:
    """Those columns, or else all that hold numbers or times. Lists become matrices."""
    import pyarrow.parquet  # slow to load

    def is_list(kind: Any) -> bool:
        return pyarrow.types.is_nested(kind) and hasattr(kind, "value_type")

    def is_numeric(kind: Any) -> bool:
        return pyarrow.types.is_primitive(kind.value_type if is_list(kind) else kind)

    check_input(path)
    with array_errors(path), pyarrow.parquet.ParquetFile(path) as file:
        held = [field.name for field in file.schema_arrow if is_numeric(field.type)]
        if absent := [name for name in names or () if name not in held]:
            raise UserError(f"{path} has no column of numbers named {absent[0]}")
        rows, wanted = file.metadata.num_rows, list(names or held)
        if not rows:
            raise UserError(f"{path} has no rows")
        check_unpacked(path, 8 * rows * len(wanted), megabytes)
        content, arrays = file.read(wanted), {}
        for name in wanted:
            column = content[name].combine_chunks()
            if not is_list(column.type):
                arrays[name] = column.to_numpy(zero_copy_only=False)
            elif len(column.value_lengths().unique()) == 1:
                arrays[name] = column.flatten().to_numpy(zero_copy_only=False).reshape(rows, -1)
            elif names:
                raise UserError(f"{path}: the lists of {name} are not all of one length")
        return arrays


def _without_unpickling(file: Any, name: str) -> Array:
    """An array of objects is never loaded, and is an error only if it is used."""
    try:
        return file[name]
    except ValueError:
        return np.array("an array of objects")


def table(path: Path, arrays: Mapping[str, Array]) -> Table:
    columns: Signals = {}
    for name, values in arrays.items():
        values = values.squeeze()
        if values.ndim == 2 and min(values.shape) <= WIDEST:
            values = values if values.shape[1] <= min(len(values), WIDEST) else values.T
            columns |= {f"{name}[{at}]": column for at, column in enumerate(values.T)}
        else:
            columns[name] = values
    return table_of_arrays(str(path), columns, "row")


@contextmanager
def array_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # numpy, pyarrow, zipfile and zlib each have their own
        raise UserError(f"{path} must hold arrays of numbers of one length: {error}") from None
