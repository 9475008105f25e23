"""Reads a log that a collector has wrapped, line by line: syslog, a container's runtime, or a cloud's logging."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from upriver.model.errors import InputError
from upriver.model.items import Problem
from upriver.sources.delimited import whole_lines
from upriver.sources.files import InputFile
from upriver.sources.history.clock import Clock
from upriver.sources.history.ordering import by_time
from upriver.sources.history.postgres import stderr
from upriver.sources.history.postgres.records import DAMAGED, Record
from upriver.sources.json_stream import split_objects
from upriver.sources.json_values import decode

_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)"
_SYSLOG_TIME = r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?"
_WRAPPING = re.compile(
    rf"(?:(?P<service>[a-z][\w.-]*(?= +\|)|\[pod/\S+\])(?: +\|)?(?: |$))?"  # docker compose, kubectl --prefix
    rf"(?:(?:(?P<time>{_TIME})|{_SYSLOG_TIME})(?: std(?:out|err) (?:F|(?P<partial>P)))?(?: |$)"
    r"(?:(?:\S+ )?[\w@.-]+\[(?:postgres\.)?(?P<process>\d+)\]:?(?: |$)"
    r"(?:(?:\[[A-Za-z][\w-]*\] )?\[\d+(?:-(?P<piece>\d+))?\](?: |$))?)?)?"  # Heroku adds the database's colour.
)
_LABEL = re.compile(rf"(?:{stderr.LABEL}):  ")
_BEFORE_SQL = re.compile(rf"{_LABEL.pattern}(?:[\w .<>/]*+: +)*+")
_ADDITION = re.compile(rf"{stderr.ADDITION}:  ")
_JSON_SIGN = re.compile(rb'"(?:textPayload|log)"\s*:\s*"[^"\n]{0,300}?LOG:  ')
_INDENTS = ("\t", " " * 8)
_FULL_PIECE = 880
_DOCKER_PIECE = range(16_384, 16_394)
"""A character that the cut goes through is replaced by longer ones."""
_SAMPLE = 200
_INTERLEAVED = 1000
"""How many messages of others may come between two lines of one."""
_NO_YEAR = "has no year in its times; put %m in log_line_prefix, or have syslog write its times as in RFC 3339"


class _Line(NamedTuple):
    number: int
    text: str
    time: str | None
    process: str | None = None
    service: str | None = None
    is_piece: bool = False
    """Syslog numbers the pieces of a message, and begins another at each line's end and after 900 bytes."""
    is_whole: bool = True
    is_wrapped: bool = True
    goes_on: bool = False
    """A container's runtime has cut it, and the next line is its rest."""

    @property
    def sender(self) -> object:
        return self.service, self.process


class _Entry(Struct):
    time: int
    number: int
    stamp: str
    text: str


def is_wrapped_text(head: bytes) -> bool:
    if b"LOG:" not in head:
        return False
    texts = head.decode(errors="replace").split("\n")[:_SAMPLE]
    lines = (line for text in texts if _LABEL.search((line := _unwrapped(0, text)).text))
    # A time alone may be the server's own, unless another follows.
    return any(
        line.process or line.service or (line.time and stderr.DATED.search(_prefix_of(line.text))) for line in lines
    )


def is_wrapped_json(head: bytes) -> bool:
    return b"LOG:  " in head and opens_as_json(head) and _JSON_SIGN.search(head) is not None


def opens_as_json(head: bytes) -> bool:
    return re.match(rb"[\s\[]*\{", head) is not None


def read_wrapped_text(file: InputFile) -> Iterator[Record | Problem]:
    return stderr.records_in(_texts(_lines(file)), file.label)


def read_wrapped_json(file: InputFile) -> Iterator[Record | Problem]:
    """Each line of the log is an entry, and Cloud Logging lists the newest first."""
    problems: list[Problem] = []

    def lines() -> Iterator[_Line]:
        for row in by_time([_entries(file)], _Entry, lambda entry: len(entry.text)):
            if isinstance(row, Problem):
                problems.append(row)
            else:
                entry = row[3]
                goes_on = "\n" not in entry.text and len(entry.text.encode()) in _DOCKER_PIECE
                for text in entry.text.removesuffix("\n").split("\n"):
                    yield _Line(entry.number, _with_plain_spaces(text), entry.stamp, goes_on=goes_on)

    yield from stderr.records_in(_texts(lines()), file.label)
    yield from problems


def _entries(file: InputFile) -> Iterator[_Entry | Problem]:
    clock = Clock(None)
    try:
        for line, body, fault in split_objects(file.chunks()):
            entry = {} if fault else decode(body)
            text, stamp = entry.get("textPayload", entry.get("log")), entry.get("timestamp", entry.get("time"))
            if not fault and not isinstance(text, str):  # An entry of another log.
                continue
            found: _Entry | Problem = Problem(file.label, line, DAMAGED)
            with suppress(ValueError):
                found = _Entry(clock.read(stamp), line, str(stamp), str(text))
            yield found
    except InputError as error:
        yield Problem(file.label, None, str(error))


def _lines(file: InputFile) -> Iterator[_Line]:
    number = 0
    for block in whole_lines(file.chunks()):
        *texts, rest = block.decode().split("\n")
        yield from (_unwrapped(at, text) for at, text in enumerate(texts, number + 1))
        number += len(texts)
        if rest:
            yield _unwrapped(number + 1, rest)._replace(is_whole=rest.endswith(";"))


def _with_plain_spaces(text: str) -> str:
    """No-break spaces before the SQL show that a line was copied from a page. Those only within it may be a name's."""
    if (first := text.find("\xa0")) < 0:
        return text
    plain = text.replace("\xa0", " ")
    head = _BEFORE_SQL.search(plain) or _WRAPPING.match(plain)
    return plain if head and first < head.end() else text


def _unwrapped(number: int, text: str) -> _Line:
    text = _with_plain_spaces(text)
    found = _WRAPPING.match(text)
    assert found is not None  # It matches the empty string.
    text = text[found.end() :]
    if found["process"]:  # rsyslog spells out control characters.
        text = text.replace("#011", "\t").replace("#015", "")
    line = _Line(number, text, found["time"], found["process"], found["service"], found["piece"] not in (None, "1"))
    return line._replace(is_wrapped=bool(found[0]), goes_on=bool(found["partial"]))


def _prefix_of(text: str) -> str:
    label = _LABEL.search(text)
    return text[: label.start()] if label else ""


def _texts(lines: Iterator[_Line]) -> Iterator[tuple[int, str, bool]]:
    """The records as the server would have written them to a file, each message with its additions."""
    waiting: deque[_Message] = deque()
    latest: dict[object, _Message] = {}
    try:
        for line in lines:
            message = latest.get(line.sender) if line.is_wrapped or not waiting else waiting[-1]
            label = (
                None if line.text.startswith(_INDENTS) or (message and message.goes_on) else _LABEL.search(line.text)
            )
            if label and not (message and _ADDITION.match(line.text, label.start())):
                waiting.append(message := _Message(line.sender))
                latest[line.sender] = message
            if message:
                message.add(line, label)
            elif line.number == 1 and (line.is_piece or line.text.startswith("\t")):  # Its start is in another file.
                yield 1, "\t" + line.text, False
            if len(waiting) > _INTERLEAVED:
                oldest = waiting.popleft()
                yield from oldest.texts()
                if latest[oldest.sender] is oldest:
                    del latest[oldest.sender]
    except InputError:
        yield from (text for message in waiting for text in message.texts())
        raise
    yield from (text for message in waiting for text in message.texts())


class _Message:
    def __init__(self, sender: object) -> None:
        self.sender = sender
        self._records: list[tuple[int, list[str]]] = []
        self._last = ""
        self._is_whole, self.goes_on = True, False

    def add(self, line: _Line, label: re.Match[str] | None) -> None:
        text = line.text
        if label:
            self._records.append((line.number, [_completed(line, text[: label.start()]), text[label.start() :]]))
        elif self.goes_on or (line.is_piece and self._was_too_long_for(text)):
            self._records[-1][1].append(text)
        else:
            self._records[-1][1].append("\n\t" + text.removeprefix("\t"))
        self._last, self._is_whole, self.goes_on = text, line.is_whole, line.goes_on

    def _was_too_long_for(self, text: str) -> bool:
        """Not every collector keeps the tab that marks a new line, and a comment must end where its line did."""
        word = text.lstrip().partition(" ")[0]
        return not text.startswith(_INDENTS) and len((self._last + word).encode()) >= _FULL_PIECE

    def texts(self) -> Iterator[tuple[int, str, bool]]:
        for record in self._records:
            yield record[0], "".join(record[1]), self._is_whole or record is not self._records[-1]


def _completed(line: _Line, prefix: str) -> str:
    """The server's prefix, with the time and the process that only the collector may have noted."""
    if not stderr.DATED.search(prefix):
        if line.time is None:
            raise InputError(_NO_YEAR)
        prefix = f"{line.time} {prefix}"
    # The journal names the process that passed the line on, which need not be the one that wrote it.
    return f"{prefix} [{line.process}] " if line.process and not stderr.names_process(prefix) else prefix
