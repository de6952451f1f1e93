"""What crosses between the gateway and an inner service, and over which connections."""

import contextlib
import pickle
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import numpy as np
import pytest

from tests.service.calls import milled
from toolwear.assessment.graph import Graph, advance, local_graph, observe
from toolwear.errors import BundleError, InputError, TooLargeError
from toolwear.models.model import open_model
from toolwear.store.errors import ConflictError
from toolwear.store.registry import Edition
from toolwear_services import wire
from toolwear_services.inner import SERVICES
from toolwear_services.links import CALLS_A_CONNECTION, Link

EDITION = Edition("drilling:0123456789", "{}")


def test_every_step_gives_through_the_wire_what_it_gives_in_place(milling_bundle):
    model, taken = open_model(milling_bundle), set()
    graph = local_graph(model)

    def wired(step):
        def call(request):
            taken.add(step)
            arrived = wire.decode_call(step, wire.encode_call(wire.Call(EDITION, "id", request)))
            return wire.decode_reply(step, wire.encode_reply(getattr(graph, step)(arrived.request)))

        return call

    def folded(through):
        state, seen = None, [observe(through, model, each.pass_, each.signals) for each in milled()[:3]]
        for observation in seen:
            state = advance(through, model, state, [observation])
        return seen, repr(state)

    assert folded(Graph(**{step: wired(step) for step in SERVICES})) == folded(graph)
    assert taken == set(SERVICES)


@pytest.mark.parametrize(
    "array", [np.empty((0, 3)), np.arange(6.0).reshape(2, 3).T, np.float32([np.nan, -np.inf])[::-1]]
)
def test_an_array_keeps_its_type_shape_and_order(array):
    np.testing.assert_array_equal(wire.decode_reply("forecast", wire.encode_reply(array)), array, strict=True)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (TooLargeError("No.", "file"), TooLargeError),
        (BundleError("No."), BundleError),
        (ConflictError("No."), InputError),
    ],
)
def test_an_error_keeps_its_type_message_and_field(error, kind):
    with pytest.raises(kind, match=r"No\.") as raised:
        wire.decode_reply("classify", wire.encode_error(error))
    assert (type(raised.value), vars(raised.value)) == (kind, vars(error))


@pytest.mark.parametrize(
    "data",
    [pickle.dumps([1.0]), msgspec.msgpack.encode({"reply": {"dtype": "O", "shape": [1], "data": bytes(8)}})],
    ids=["a pickle", "an array of objects"],
)
def test_a_reply_is_numbers_or_refused(data):
    with pytest.raises(ValueError, match=r"(?i)object|trailing"):
        wire.decode_reply("forecast", data)


@contextlib.contextmanager
def balancer():
    """Yields an address, and a list with the caller's port for each call. A balancer picks a replica for each port."""
    ports = []

    class Replica(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            ports.append(self.client_address[1])
            self.send_response_only(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Replica) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", ports
        server.shutdown()


def test_connections_are_renewed_so_that_a_new_replica_gets_calls():
    with balancer() as (url, ports):
        link = Link("classify", "classify", url)
        for _ in range(3 * CALLS_A_CONNECTION):
            link.check()
    assert [ports.count(port) for port in dict.fromkeys(ports)] == [CALLS_A_CONNECTION] * 3
