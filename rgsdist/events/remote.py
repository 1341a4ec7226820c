"""Files on HTTP and XRootD servers. The driver, not this module, tries a failed read again."""

import functools
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from fnmatch import fnmatchcase
from glob import has_magic
from itertools import islice
from typing import IO, Any

from rgsdist.events.storage import LocalFile, Range, Storage, reading
from rgsdist.model.errors import InputError
from rgsdist.model.inputs import is_url

_TIMEOUT_SECONDS = 60  # for one answer
_CONNECT_SECONDS = 10
_HEAD_BYTES = 2**15  # fetched once, since a file's first bytes are asked for many times
_GAP_BYTES = 2**16  # ranges closer than this are fetched as one
_CONNECTIONS = 8
_VECTOR_CHUNKS, _VECTOR_CHUNK_BYTES = 1024, 2**20  # within XRootD's limits for one vector read
_SERVER_ERROR, _NOT_ALLOWED, _NOT_FOUND, _OVERLOADED = 400, (3010, 3030), 3011, 3024
_XROOTD = ("root", "roots", "xroot", "xroots")


@contextmanager
def open_storage(path: str) -> Iterator[Storage]:
    """Open a path or a URL. Whatever fails while it is open becomes a `ReadError`."""
    with reading(path), closing(_kind(path)(path)) as storage:
        yield storage


def _kind(path: str) -> Any:
    scheme = path.partition("://")[0].lower()
    if not is_url(path):
        return LocalFile
    if scheme in ("http", "https"):
        return HttpFile
    if scheme in _XROOTD:
        return XRootDFile
    raise InputError(f"{scheme}:// cannot be read. Use a path, root://, http:// or https://.")


def matching_urls(pattern: str) -> list[str]:
    """The URLs that a pattern names. Only XRootD servers list their folders."""
    address, mark, query = pattern.partition("?")
    if _kind(pattern) is HttpFile and "*" in address:
        raise InputError(f"{pattern}: a web server cannot be searched with *. List the files.")
    scheme, _, rest = address.partition("://")
    host, _, path = rest.partition("/")
    if _kind(pattern) is HttpFile or not has_magic(path):
        return [pattern]
    server, found = _xrootd().FileSystem(f"{scheme}://{host}"), [""]
    with reading(pattern):
        for part in filter(None, path.split("/")):
            found = [f"{folder}/{name}" for folder in found for name in _list(server, folder, part)]
    return [f"{scheme}://{host}/{path}{mark}{query}" for path in found]


def _list(server: Any, folder: str, pattern: str) -> list[str]:
    if not has_magic(pattern):
        return [pattern]
    try:
        listing = _checked(server.dirlist(folder or "/", timeout=_TIMEOUT_SECONDS))
    except FileNotFoundError:
        return []
    names = {entry.name for entry in listing if not entry.name.startswith(".")}
    return [name for name in names if fnmatchcase(name, pattern)]


class HttpFile(Storage):
    """Read by ranges. From a server that knows none, the file goes into a temporary one."""

    def __init__(self, path: str) -> None:
        self.path, self._head = path, b""
        self._copy: IO[bytes] | None = None
        with self._get(0, _HEAD_BYTES) as response:
            headers = response.headers
            if response.status_code == 200:
                stated = "Content-Encoding" not in headers and headers.get("Content-Length")
                self.size = int(stated or self._download(response))
            elif response.status_code == 206:
                self.size = int(headers["Content-Range"].rpartition("/")[2])
                self._head = response.content
            else:
                self.size = 0
        self.modified = headers.get("Last-Modified", "")
        version = self.modified + headers.get("ETag", "")
        self.stamp = version and f"{self.size}:{version}"

    def fetch(self, start: int, stop: int) -> bytes:
        if stop <= len(self._head):
            return self._head[start:stop]
        if self._copy is None:
            with self._get(start, stop) as response:
                if response.status_code != 200:
                    return bytes(response.content)
                self._download(response)
        assert self._copy is not None
        return os.pread(self._copy.fileno(), stop - start, start)

    def read_many(self, ranges: Sequence[Range]) -> Iterator[bytes]:
        runs: list[list[Range]] = []
        for span in ranges:
            if runs and 0 <= span[0] - runs[-1][-1][1] <= _GAP_BYTES:
                runs[-1].append(span)
            else:
                runs.append([span])
        each = _pool().map if self._head and len(runs) > 1 else map
        fetched = each(lambda run: self.read(run[0][0], run[-1][1]), runs)
        for run, data in zip(runs, fetched, strict=True):
            yield from (data[start - run[0][0] : stop - run[0][0]] for start, stop in run)

    def close(self) -> None:
        if self._copy is not None:
            self._copy.close()

    def _download(self, response: Any) -> int:
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        self._copy.writelines(response.iter_content(2**20))
        self._copy.flush()
        return self._copy.tell()

    @contextmanager
    def _get(self, start: int, stop: int) -> Iterator[Any]:
        import requests

        headers = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        timeout = _CONNECT_SECONDS, _TIMEOUT_SECONDS
        try:
            with _session().get(self.path, headers=headers, timeout=timeout, stream=True) as answer:
                status = f"HTTP {answer.status_code} {answer.reason}"
                if answer.status_code >= 500 or answer.status_code in (408, 429):
                    raise ConnectionError(status)
                if answer.status_code in (401, 403):
                    raise _refusal(status)
                if answer.status_code not in (200, 206, 416):  # the last is for an empty file
                    raise OSError(status)
                yield answer
        except requests.RequestException as error:
            cause: BaseException = error
            while cause.__context__:
                cause = cause.__context__
            raise ConnectionError(getattr(cause, "strerror", None) or str(cause)) from error


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CONNECTIONS, thread_name_prefix="rgsdist-http")


_sessions = threading.local()


def _session() -> Any:
    """Each thread keeps its connections open."""
    import requests

    if not hasattr(_sessions, "session"):
        _sessions.session = requests.Session()
    return _sessions.session


class XRootDFile(Storage):
    def __init__(self, path: str) -> None:
        self.path, self._file = path, _xrootd().File()
        _checked(self._file.open(path, timeout=_TIMEOUT_SECONDS))
        status = _checked(self._file.stat(timeout=_TIMEOUT_SECONDS))
        self.size, self.modified = int(status.size), str(status.modtime)
        self.stamp = f"{self.size}:{self.modified}"

    @functools.cached_property
    def _head(self) -> bytes:
        return self._request(0, _HEAD_BYTES)

    def fetch(self, start: int, stop: int) -> bytes:
        return self._head[start:stop] if stop <= _HEAD_BYTES else self._request(start, stop)

    def _request(self, start: int, stop: int) -> bytes:
        return bytes(_checked(self._file.read(start, stop - start, timeout=_TIMEOUT_SECONDS)))

    def read_many(self, ranges: Sequence[Range]) -> Iterator[bytes]:
        step = _VECTOR_CHUNK_BYTES
        chunks = [(at, min(step, stop - at)) for a, stop in ranges for at in range(a, stop, step)]
        fetched = (
            chunk.buffer
            for i in range(0, len(chunks), _VECTOR_CHUNKS)
            for chunk in _checked(
                self._file.vector_read(chunks[i : i + _VECTOR_CHUNKS], timeout=_TIMEOUT_SECONDS)
            )
        )
        return (b"".join(islice(fetched, -(-(stop - start) // step))) for start, stop in ranges)

    def close(self) -> None:
        self._file.close(timeout=_CONNECT_SECONDS)


@functools.cache
def _xrootd() -> Any:
    try:
        from XRootD import client
    except ImportError:
        raise InputError("root:// needs an extra: pip install 'rgsdist[xrootd]'.") from None
    # By default one refused connection costs minutes, and bars that server for half an hour.
    # XRD_* environment variables still take precedence.
    client.EnvPutInt("ConnectionWindow", _CONNECT_SECONDS)
    client.EnvPutInt("ConnectionRetry", 1)
    client.EnvPutInt("StreamErrorWindow", 0)
    return client


def _checked(answer: tuple[Any, Any]) -> Any:
    status, value = answer
    if status.ok:
        return value
    if status.code != _SERVER_ERROR or status.errno == _OVERLOADED:
        raise ConnectionError(status.message)
    if status.errno in _NOT_ALLOWED:
        raise _refusal(status.message.strip())
    raise (FileNotFoundError if status.errno == _NOT_FOUND else OSError)(status.message)


def _refusal(reason: str) -> InputError:
    """Not a `ReadError`: an expired proxy is no reason to try again, nor to skip a file."""
    return InputError(f"the server refuses access ({reason}). Renew your credentials.")
