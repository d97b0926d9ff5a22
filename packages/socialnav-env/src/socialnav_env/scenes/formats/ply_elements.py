"""The tables of a PLY file, in any of its three encodings."""

import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "int64": "q", "uint64": "Q", "float": "f", "float32": "f", "double": "d", "float64": "d",
}  # fmt: skip
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_LONGEST_HEADER = 2**20


class Property(NamedTuple):
    name: str
    kind: str  # as in `struct`
    count_kind: str | None  # for a list


class Header(NamedTuple):
    encoding: str
    elements: dict[str, tuple[int, list[Property]]]  # each one's rows and properties
    comments: list[str]
    length: int  # bytes


class Table(NamedTuple):
    """One element, by property. A list's values are end to end, and `counts` has their lengths."""

    values: dict[str, NDArray]
    counts: dict[str, NDArray]


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        start = file.read(_LONGEST_HEADER)
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\r|\n|$)", start)
    lines = start[: end.start() if end else 0].decode("utf-8-sig", "replace").strip().splitlines()
    if not end or not lines or lines[0].strip().lower() != "ply":
        raise ValueError("its header should run from a line 'ply' to a line 'end_header'")
    encoding, comments, properties = "", [], list[Property]()
    elements: dict[str, tuple[int, list[Property]]] = {}
    for number, line in enumerate(lines[1:], 2):
        match line.split():
            case [] | ["obj_info", *_]:
                pass
            case ["comment", *_]:
                comments.append(line.strip().removeprefix("comment").strip())
            case ["format", encoding, _] if encoding in _BYTE_ORDERS:
                pass
            case ["element", name, rows] if rows.isdecimal() and name not in elements:
                elements[name] = int(rows), (properties := [])
            case ["property", kind, name] if kind in _TYPES:
                properties.append(Property(name, _TYPES[kind], None))
            case ["property", "list", count, kind, name] if {count, kind} <= set(_TYPES):
                properties.append(Property(name, _TYPES[kind], _TYPES[count]))
            case _:
                raise ValueError(f"line {number} of its header is not understood: {line[:80]!r}")
    if not encoding:
        raise ValueError("its header has no 'format' line")
    return Header(encoding, elements, comments, end.end())


def read_tables(path: Path, header: Header) -> dict[str, Table]:
    data, is_text = np.fromfile(path, np.uint8, offset=header.length), header.encoding == "ascii"
    if is_text:  # read as a binary file in which every number is a double
        try:
            data = np.fromstring(data.tobytes(), sep=" ").view(np.uint8)
        except ValueError:
            raise ValueError("something after its header is not a number") from None
    tables, offset, order = {}, 0, _BYTE_ORDERS[header.encoding]
    for name, (rows, properties) in header.elements.items():
        stored = properties
        if is_text:
            stored = [Property(each.name, "d", each.count_kind and "d") for each in properties]
        try:
            table, offset = _read_table(data, offset, rows if stored else 0, stored, order)
        except struct.error:
            raise ValueError(f"it is cut short within its {rows:,} {name!r} rows") from None
        values = {p.name: table.values[p.name].astype(p.kind, copy=False) for p in properties}
        tables[name] = Table(values, table.counts)
    if data[offset:].tobytes().strip() or (is_text and offset < len(data)):
        raise ValueError("it holds more than its header declares")
    return tables


def _read_table(
    data: NDArray, offset: int, rows: int, properties: list[Property], order: str
) -> tuple[Table, int]:
    """Read one element, and the next one's offset. Rows of equal length are read as one array."""
    first, _ = _read_rows(data, offset, min(rows, 1), properties, order)
    if not rows:
        return first, offset
    fields: list[tuple] = []
    for name, kind, count_kind in properties:
        if count_kind:
            fields.append((f"{name} count", order + count_kind))
        fields.append((name, order + kind, (len(first.values[name]),)))
    row = np.dtype(fields)
    if offset + rows * row.itemsize <= len(data):
        block = np.frombuffer(data, row, rows, offset)
        counts = {name: block[f"{name} count"].astype(np.int64) for name in first.counts}
        if all((counts[name] == first.counts[name]).all() for name in counts):
            values = {name: block[name].reshape(-1) for name in first.values}
            return Table(values, counts), offset + block.nbytes
    if not first.counts:
        raise struct.error
    return _read_rows(data, offset, rows, properties, order)


def _read_rows(
    data: NDArray, offset: int, rows: int, properties: list[Property], order: str
) -> tuple[Table, int]:
    values: dict[str, list] = {each.name: [] for each in properties}
    counts: dict[str, list] = {each.name: [] for each in properties if each.count_kind}
    buffer = data.data
    for _ in range(rows):
        for name, kind, count_kind in properties:
            count = 1
            if count_kind:
                count = int(struct.unpack_from(order + count_kind, buffer, offset)[0])
                offset += struct.calcsize(order + count_kind)
                counts[name].append(count)
            values[name] += struct.unpack_from(layout := f"{order}{count}{kind}", buffer, offset)
            offset += struct.calcsize(layout)
    columns = {each.name: np.array(values[each.name], each.kind) for each in properties}
    return Table(columns, {name: np.array(each, np.int64) for name, each in counts.items()}), offset
