"""What the API and the shop-floor page both do."""

from typing import Any

from toolwear.errors import InputError
from toolwear.passes import wear_range_um
from toolwear.process import Process
from toolwear.store import registry
from toolwear_services import logs
from toolwear_services.http.schemas import ChangeBody, MeasurementBody
from toolwear_services.runtime import Runtime


def measure(runtime: Runtime, body: MeasurementBody) -> str:
    logs.note(process=body.process, tool=body.tool)
    assessor = runtime.assessors.of(body.process)
    worst_um = None if body.wear_um is None else _worst_um(body.wear_um, assessor.model.process)
    at = {"edge": body.edge, "number": body.number}
    return runtime.ledger.take_measurement(assessor, body.process, body.tool, **at, wear_um=worst_um)


def change_tool(runtime: Runtime, body: ChangeBody) -> dict[str, Any]:
    logs.note(process=body.process, tool=body.tool)
    registry.serving(runtime.store, body.process)
    return runtime.ledger.change_tool(body.process, body.tool, edge=body.edge, reason=body.reason)


def _worst_um(flutes_um: list[float], process: Process) -> float:
    if not flutes_um:
        raise InputError("wear_um is an empty list. Give a reading for each flute, or null to withdraw.", "wear_um")
    least_um, most_um = wear_range_um(process)
    for reading in flutes_um:
        if 0 < reading < least_um:
            raise InputError(
                f"wear_um is {reading:g}, which looks like mm. In µm that is {1000 * reading:g}.", "wear_um"
            )
        if reading > most_um:
            raise InputError(f"wear_um is {reading:g}, which is more than a tool can wear. Give it in µm.", "wear_um")
    return max(flutes_um)
