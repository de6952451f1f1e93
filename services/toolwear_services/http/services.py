"""The three services on the gateway. Each takes what `POST /v1/passes` takes, within the same limits."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from toolwear.formats.signal_files import read_signals
from toolwear_services.http import bodies
from toolwear_services.http.openapi import described
from toolwear_services.stateless import CALLS, Given, ServiceBody

router = APIRouter()


def _add_route(call: Callable[[Given], BaseModel], reply: type[BaseModel]) -> None:
    async def post(request: Request) -> Response:
        runtime, data = request.app.state.runtime, await request.body()

        def work(expanded_bytes: int) -> Response:
            body, upload = bodies.read_pass(request.headers.get("content-type", ""), data, ServiceBody)
            by, signals = runtime.assessors.of(body.process), None
            if upload and not body.signals and by.model.process.channels:
                reading = (upload.data, upload.name, by.model.process, body.sample_rate_hz)
                signals = read_signals(*reading, expanded_bytes=expanded_bytes)
            given = Given(by.graph, by.model, body, signals)
            return Response(call(given).model_dump_json(), media_type="application/json")

        return await runtime.write_pass(work, len(data))

    documented = described(f"{call.__name__.capitalize()} a pass, storing nothing", {200: reply}, ServiceBody)
    router.post(f"/v1/{call.__name__}", name=call.__name__, description=call.__doc__, **documented)(post)


for _call, _reply in CALLS.items():
    _add_route(_call, _reply)
