"""What crosses between services, as MessagePack.

The reader says which type it expects, and gets that or an error. So, unlike a pickle, a message can't run code.
"""

import functools
from dataclasses import dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from toolwear.assessment.graph import Graph
from toolwear.errors import BundleError, InputError, TooLargeError, ToolwearError
from toolwear.store.errors import UnavailableError
from toolwear.store.registry import Edition

MEDIA_TYPE = "application/msgpack"
ERRORS = {kind.__name__: kind for kind in (TooLargeError, InputError, BundleError, UnavailableError, ToolwearError)}
"""Those that keep their type on the way, the most particular first."""


@dataclass(frozen=True)
class Call:
    edition: Edition
    request_id: str | None
    request: Any


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str
    field: str | None


@dataclass(frozen=True)
class InnerReply:
    reply: Any = None
    failure: Failure | None = None


def encode_call(call: Call) -> bytes:
    return msgspec.msgpack.encode(call, enc_hook=_plain)


def decode_call(step: str, data: bytes) -> Call:
    call = msgspec.msgpack.decode(data, type=Call)
    return Call(call.edition, call.request_id, _typed(call.request, _signature(step)[0]))


def encode_reply(reply: Any) -> bytes:
    return msgspec.msgpack.encode(InnerReply(reply), enc_hook=_plain)


def encode_error(error: ToolwearError) -> bytes:
    kind = next(name for name, kind in ERRORS.items() if isinstance(error, kind))
    return msgspec.msgpack.encode(InnerReply(failure=Failure(kind, str(error), getattr(error, "field", None))))


def decode_reply(step: str, data: bytes) -> Any:
    """Raises the error that the service met, if it met one."""
    outcome = msgspec.msgpack.decode(data, type=InnerReply)
    if failure := outcome.failure:
        kind = ERRORS.get(failure.kind, ToolwearError)
        raise kind(failure.message, failure.field) if issubclass(kind, InputError) else kind(failure.message)
    return _typed(outcome.reply, _signature(step)[1])


@functools.cache
def _signature(step: str) -> tuple[Any, Any]:
    """The types of a step's request and of its reply, as `Graph` declares them."""
    (request,), reply = get_args(get_type_hints(Graph)[step])
    return request, reply


def _typed(plain: Any, wanted: Any) -> Any:
    """msgspec takes no union with an array in it, so the members are tried in turn."""
    *others, last = get_args(wanted) if get_origin(wanted) in (Union, UnionType) else [wanted]
    for member in others:
        try:
            return msgspec.convert(plain, member, dec_hook=_array)
        except msgspec.ValidationError:
            continue
    return msgspec.convert(plain, last, dec_hook=_array)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "shape": value.shape, "data": value.ravel().view(np.uint8).data}
    raise NotImplementedError(f"A {type(value).__name__} can't cross between services.")


def _array(_: type, plain: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(plain["data"], plain["dtype"]).reshape(plain["shape"]).copy()
