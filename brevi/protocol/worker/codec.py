"""Splitting and joining worker messages without taking their events apart."""

import json
from typing import Any

import msgspec


class Envelope(msgspec.Struct, rename="camel", gc=False):
    """What routing needs of a frame. Loosely typed, so that a frame with one bad field can still use up its number."""

    type: Any = None
    lease_id: Any = None
    run_id: Any = None
    seq: Any = None
    event: msgspec.Raw = msgspec.Raw()
    frames: list[msgspec.Raw] = []


class EventHead(msgspec.Struct, rename="camel", gc=False):
    """The fields of an event that the host checks without parsing the rest."""

    run_id: str
    ts: str
    type: str


Frame = tuple[Envelope, str | bytes | msgspec.Raw]  # with the frame's whole text

_read_envelope = msgspec.json.Decoder(Envelope).decode
read_event_head = msgspec.json.Decoder(EventHead).decode


def split(message: str) -> list[Frame]:
    """The frames of one message. Raises ValueError if it is not a JSON object."""
    try:
        try:
            return _split(message)
        except msgspec.DecodeError:
            return _split(well_formed(message))  # one cut character must not cost a whole batch
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error


def well_formed(text: str | bytes) -> bytes:
    """The JSON with each half of a surrogate pair replaced. JavaScript leaves one where it cuts a string."""
    return json.dumps(json.loads(text), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _split(message: str | bytes) -> list[Frame]:
    envelope = _read_envelope(message)
    if envelope.type != "batch":
        return [(envelope, message)]
    frames: list[Frame] = []
    for text in envelope.frames:
        try:
            frames.append((_read_envelope(text), text))
        except msgspec.ValidationError:
            frames.append((Envelope(), text))
    return frames


def sequenced(lease_id: str, run_id: str, seq: int, frame: bytes) -> bytes:
    """Stamp a frame with its place in a lease's stream. Both ids are Identifiers, which need no escaping."""
    return b'{"seq":%d,"leaseId":"%b","runId":"%b",%b' % (seq, lease_id.encode(), run_id.encode(), frame[1:])


def event_frame(event: bytes) -> bytes:
    return b'{"type":"run-event","event":%b}' % event


def artifact_frame(artifact: bytes, data: bytes) -> bytes:
    return b'{"type":"run-artifact","artifact":%b,"data":%b}' % (artifact, msgspec.json.encode(data))  # as base64


def batch(frames: list[bytes]) -> bytes:
    """The frames as one message."""
    return frames[0] if len(frames) == 1 else b'{"type":"batch","frames":[%b]}' % b",".join(frames)
