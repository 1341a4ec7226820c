"""Read the baskets of plain TTree branches: numbers, and arrays and vectors of them.

This is several times faster than uproot's general reader, through libdeflate and far less work
for each basket. It needs only a `Branch`, so a file's metadata is not parsed again for each task.
"""

import bisect
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cramjam
import deflate
import numpy as np
import uproot
import xxhash

from rgsdist.events.jagged import Jagged
from rgsdist.events.layouts import Values
from rgsdist.events.storage import Range, Storage
from rgsdist.kernels.baskets import drop_headers

_KEY = struct.Struct(">ihiIh")  # bytes in the file, version, bytes unpacked, date, bytes of the key
_LAST = struct.Struct(">iix")  # the key ends with the entries, and where their data ends
_BLOCK_HEADER = 9
_LARGE = 2**24  # ROOT compresses a basket in blocks of this size, less one byte


class Unusual(Exception):
    """A basket is laid out in a way that is left to uproot."""


@dataclass(frozen=True, slots=True)
class _Embedded:
    """A last basket that was saved inside its tree's record, and so came with the metadata."""

    entries: int
    data: np.ndarray
    table: np.ndarray | None

    @property
    def border(self) -> int:
        return len(self.data)

    def offsets(self, first: int, last: int) -> np.ndarray | None:
        return None if self.table is None else self.table[first : last + 1].astype(np.int64)

    def bytes(self, start: int, stop: int) -> np.ndarray:
        return self.data[start:stop]


@dataclass(frozen=True, slots=True)
class Branch:
    """Where the baskets of a branch lie, and what they hold."""

    edges: np.ndarray  # the first entry of each basket, and the end of the last
    places: np.ndarray  # (baskets, 2): their first and last bytes in the file
    dtype: np.dtype  # of one value, big-endian; it may have a shape
    header: int | None  # bytes before each event's list; None without lists
    leaf: str | None  # which part of a leaf list
    embedded: tuple[_Embedded, ...]  # these follow the baskets in `places`
    counter: "Branch | None"  # the `n` of `x[n]`

    @property
    def bytes(self) -> int:
        """Roughly the memory that this takes."""
        own = 600 + 24 * len(self.edges) + sum(2 * basket.border for basket in self.embedded)
        return own + (self.counter.bytes if self.counter else 0)

    @classmethod
    def of(cls, branch: Any, leaf: str | None) -> "Branch | None":
        """None unless the branch is a plain one."""
        kind, header = branch.interpretation, None
        if isinstance(kind, uproot.AsJagged):
            kind, header = kind.content, kind.header_bytes
        if type(kind) is not uproot.AsDtype:
            return None
        dtype = kind.from_dtype
        if (dtype.base[leaf] if leaf else dtype).base.kind not in "biuf":
            return None
        embedded = tuple(
            _Embedded(basket.num_entries, basket.data.copy(), basket.byte_offsets)
            for basket in branch.embedded_baskets
        )
        starts = branch.member("fBasketSeek")[: branch.num_baskets - len(embedded)].astype(np.int64)
        places = np.stack([starts, starts + branch.member("fBasketBytes")[: len(starts)]], axis=1)
        counts = branch.count_branch if header == 0 and not leaf else None
        stored = None if counts is None else counts.interpretation
        alone = isinstance(stored, uproot.AsDtype) and not stored.from_dtype.names
        counter = cls.of(counts, None) if alone else None
        edges = np.array(branch.entry_offsets, np.int64)
        return cls(edges, places, dtype, header, leaf, embedded, counter)


class BranchReader:
    """Read in order, no basket is unpacked twice."""

    def __init__(self, branch: Branch, storage: Storage) -> None:
        self._branch, self._storage = branch, storage
        self._edges: list[int] = branch.edges.tolist()
        self._kept: dict[int, _Basket] = {}
        self._counter = branch.counter and BranchReader(branch.counter, storage)

    def read(self, start: int, stop: int) -> Values:
        header, size = self._branch.header, self._branch.dtype.itemsize
        parts, spans = [np.empty(0, np.uint8)], [np.empty(0, np.int64)]
        for basket, edge, first, last in self._baskets(start, stop) if start < stop else ():
            if header is not None:
                offsets = basket.offsets(first, last)
                if offsets is None:
                    offsets = self._counted_offsets(basket, edge)[first : last + 1]
                parts.append(basket.bytes(int(offsets[0]), int(offsets[-1])))
                spans.append(offsets[1:] - offsets[:-1])
            elif basket.border == basket.entries * size:
                parts.append(basket.bytes(first * size, last * size))
            else:
                raise Unusual
        if header is None:
            return self._native(parts)
        sizes = np.concatenate(spans) - header
        if sizes.min(initial=0) < 0:
            raise Unusual
        offsets = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=offsets[1:])
        if header and start < stop:
            data, parts = np.concatenate(parts), [np.empty(offsets[-1], np.uint8)]
            drop_headers(data, sizes, int(header), parts[0])
        offsets //= size
        return Jagged(offsets, self._native(parts))

    def _counted_offsets(self, basket: "_Basket | _Embedded", edge: int) -> np.ndarray:
        """Recent NanoAOD stores no offsets, since they follow from the counter."""
        counts = self._counter and self._counter.read(edge, edge + basket.entries)
        if not isinstance(counts, np.ndarray) or counts.dtype.kind not in "iu":
            raise Unusual
        offsets = np.append(0, np.cumsum(counts, dtype=np.int64)) * self._branch.dtype.itemsize
        if offsets[-1] != basket.border:
            raise ValueError(f"the lists from entry {edge:,} on disagree with their counter")
        return offsets

    def _native(self, parts: list[np.ndarray]) -> np.ndarray:
        """Join the parts and swap their bytes, in one pass."""
        dtype, leaf = self._branch.dtype, self._branch.leaf
        typed = [np.frombuffer(part, dtype) for part in parts]
        typed = [part[leaf] for part in typed] if leaf else typed
        return np.concatenate(typed, dtype=typed[0].dtype.newbyteorder("="))

    def _baskets(self, start: int, stop: int) -> Iterator[tuple[Any, int, int, int]]:
        """Each basket, with its first entry and its part of these entries."""
        edges = self._edges
        numbers = range(bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, stop))
        places = map(tuple, self._branch.places[numbers.start : numbers.stop].tolist())
        if numbers.start not in self._kept:
            self._kept = {}
        wanted = {n: at for n, at in zip(numbers, places, strict=False) if n not in self._kept}
        small = {n: at for n, at in wanted.items() if at[1] - at[0] < _LARGE}
        fetched = self._storage.read_many(list(small.values()))
        for number in numbers:
            if number in wanted:
                record = next(fetched) if number in small else None
                self._kept = {number: _Basket(self._storage, wanted[number], record)}
            basket = self._kept.get(number) or self._branch.embedded[number - len(edges) + 1]
            first, last = edges[number], edges[number + 1]
            if basket.entries != last - first:
                raise Unusual
            if first < last:
                yield basket, first, max(start, first) - first, min(stop, last) - first


class _Basket:
    """Only the blocks that are asked for are unpacked, so a huge basket takes little memory."""

    def __init__(self, storage: Storage, place: Range, record: bytes | None) -> None:
        start, stop = place
        self._storage, self._start = storage, start
        self._record = None if record is None else memoryview(record)
        stored, _, self._size, _, self._key = _KEY.unpack(self._stored(0, _KEY.size))
        if stored != stop - start or not _KEY.size + _LAST.size <= self._key <= stored:
            raise ValueError(f"no basket begins at byte {start:,}")
        self.entries, last = _LAST.unpack(self._stored(self._key - _LAST.size, self._key))
        self.border: int = last - self._key  # the lists' offsets follow the data
        self._unpacked: dict[int, np.ndarray] = {}
        # Where each block begins in the file and once unpacked. There are none if uncompressed.
        self._blocks, self._edges = [self._key], [0]
        while stored - self._key != self._size and self._edges[-1] < self._size:
            header = self._stored(self._blocks[-1], self._blocks[-1] + _BLOCK_HEADER)
            packed = _BLOCK_HEADER + int.from_bytes(header[3:6], "little")
            self._blocks.append(self._blocks[-1] + packed)
            self._edges.append(self._edges[-1] + int.from_bytes(header[6:9], "little"))
            if self._blocks[-1] > stored:
                raise ValueError(f"the basket at byte {start:,} is damaged")

    def offsets(self, first: int, last: int) -> np.ndarray | None:
        """Where entries `first` to `last`, inclusive, begin, if the basket says."""
        table = self.border + 4
        if self._size == self.border:
            return None
        if self._size < table + 4 * (self.entries + 1):
            raise Unusual
        offsets = self.bytes(table + 4 * first, table + 4 * last + 4).view(">i4").astype(np.int64)
        offsets -= self._key
        if last == self.entries:
            offsets[-1] = self.border
        return offsets

    def bytes(self, start: int, stop: int) -> np.ndarray:
        if not 0 <= start <= stop <= self._size:
            raise ValueError(f"the basket at byte {self._start:,} is damaged")
        edges = self._edges
        if len(edges) == 1 or start == stop:
            return np.frombuffer(self._stored(self._key + start, self._key + stop), np.uint8)
        parts = [
            self._block(number)[max(0, start - edges[number]) : stop - edges[number]]
            for number in range(bisect.bisect(edges, start) - 1, bisect.bisect_left(edges, stop))
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _block(self, number: int) -> np.ndarray:
        block = self._unpacked.pop(number, None)
        if block is None:
            size = self._edges[number + 1] - self._edges[number]
            packed = self._stored(self._blocks[number], self._blocks[number + 1])
            block = np.frombuffer(_decompress(packed, size), np.uint8)
            if len(block) != size:
                raise ValueError(f"the basket at byte {self._start:,} is damaged")
        # The latest blocks stay: those of the offsets, and those of the values.
        kept = 1 if self.border == self._size else 3
        self._unpacked = dict([*self._unpacked.items(), (number, block)][-kept:])
        return block

    def _stored(self, start: int, stop: int) -> memoryview:
        if self._record is not None:
            return self._record[start:stop]
        return memoryview(self._storage.read(self._start + start, self._start + stop))


def _decompress(block: memoryview, size: int) -> Any:
    algorithm, data = bytes(block[:2]), block[_BLOCK_HEADER:]
    if algorithm == b"ZL":
        return deflate.zlib_decompress(data, size)
    if algorithm == b"ZS":
        return cramjam.zstd.decompress(data, output_len=size)
    if algorithm == b"XZ":
        return cramjam.xz.decompress(data, output_len=size)
    if algorithm != b"L4":
        raise Unusual
    if xxhash.xxh64_digest(data[8:]) != data[:8]:
        raise ValueError("a basket fails its checksum")
    return cramjam.lz4.decompress_block(data[8:], output_len=size)
