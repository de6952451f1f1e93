"""Running edges as MTConnect CuttingTool assets, for the tool managers that read those."""

import re
import time
from typing import Annotated, Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from toolwear.store.database import Database
from toolwear.store.edges import is_broken
from toolwear.store.tables import edges
from toolwear.text.times import as_time
from toolwear_services import calls
from toolwear_services.http.schemas import MaybeName, Strict

NAMESPACE, VERSION = "urn:mtconnect.org:MTConnectAssets:2.4", "2.4.0.0"
MOST_ASSETS = 100_000
"""The document has no pages. This is ten times the running edges of a plant of 500 machines."""
USUAL_REMOVED = 1000

_STARTED_AT = time.time()

router = APIRouter()


class AssetsQuery(Strict):
    process: MaybeName = None
    machine: MaybeName = None
    type: MaybeName = Field(None, description="All assets are of the type `CuttingTool`.")
    count: int | None = Field(None, ge=1, le=2**31, description="At most so many, the last changed first.")
    removed: bool = Field(False, description=f"Also the edges that ended last: {USUAL_REMOVED:,}, or up to `count`.")


@router.get(
    "/mtconnect/assets",
    summary="List running edges as MTConnect assets",
    response_class=Response,
    responses={200: {"description": "An MTConnectAssets 2.4 document.", "content": {"application/xml": {}}}},
)
async def get_assets(request: Request, query: Annotated[AssetsQuery, Query()]) -> Response:
    runtime = request.app.state.runtime

    def work() -> bytes:
        if query.type not in (None, "CuttingTool"):
            return document([])
        filters = {"process": query.process, "machine": query.machine}
        found = [msgspec.json.decode(each) for each in calls.running_edges(runtime, filters, None, MOST_ASSETS).items]
        # An edge may be known from its count alone, with no pass to date it by.
        found = [each | {"received_at": each["received_at"] or as_time(time.time())} for each in found]
        if query.removed:
            found += _removed(runtime.store.database, filters, min(query.count or USUAL_REMOVED, MOST_ASSETS))
        if query.count:
            found = sorted(found, key=lambda each: each["received_at"], reverse=True)[: query.count]
        return document(found)

    return Response(await runtime.read(work), media_type="application/xml")


def _removed(database: Database, filters: dict[str, str | None], most: int) -> list[dict[str, Any]]:
    """Each one's last assessment, with the time and the reason of its end."""
    query = sa.select(*edges.c["assessment", "ended_at", "end_reason"]).where(edges.c.ended_at.is_not(None))
    query = query.where(edges.c.last_pass > 0).filter_by(**{name: value for name, value in filters.items() if value})
    rows = database.rows(query.order_by(edges.c.ended_at.desc()).limit(most))
    return [msgspec.json.decode(last) | {"received_at": as_time(at), "removed": why} for last, at, why in rows]


def document(assessments: list[dict[str, Any]]) -> bytes:
    root = Element("MTConnectAssets", xmlns=NAMESPACE)
    header = {
        "version": VERSION,
        "sender": "toolwear",
        "creationTime": str(as_time(time.time())),
        "instanceId": str(int(_STARTED_AT)),
        "deviceModelChangeTime": str(as_time(_STARTED_AT)),
        "assetBufferSize": str(MOST_ASSETS),
        "assetCount": str(len(assessments)),
    }
    SubElement(root, "Header", header)
    SubElement(root, "Assets").extend(map(_cutting_tool, assessments))
    text = tostring(root, encoding="unicode", xml_declaration=True)
    # A name may hold the two characters that XML forbids besides the control characters.
    return re.sub("[\ufffe\uffff]", "\ufffd", text).encode()


def _cutting_tool(now: dict[str, Any]) -> Element:
    asset_id = "/".join(quote(str(now[part]), safe="") for part in ("process", "tool", "edge"))
    # The schema allows toolId no spaces or slashes, so the tool's own name stands in the description.
    names = {
        "assetId": asset_id,
        "serialNumber": str(now["edge"]),
        "toolId": re.sub(r"[^\w.:-]", "_", now["tool"], flags=re.ASCII),
    }
    tool = Element(
        "CuttingTool", names | ({"removed": "true"} if "removed" in now else {}), timestamp=now["received_at"]
    )
    action = f"{now['action']} (stale)." if now.get("stale") else f"{now['action']}."
    advice = " ".join([action, *(reason["message"] for reason in now["reasons"])])
    SubElement(tool, "Description").text = f"{now['tool']} in {now['process']}: {advice}"
    life_cycle = SubElement(tool, "CuttingToolLifeCycle")
    statuses = SubElement(life_cycle, "CutterStatus")
    for status in _statuses(now):
        SubElement(statuses, "Status").text = status
    _add_life(life_cycle, "PART_COUNT", now["pass"], _sum(now["pass"], now.get("change_in_passes")))
    if (age_s := now.get("tool_age_s")) is not None:
        change_at_s = _sum(age_s, now["change_in_s"])
        _add_life(life_cycle, "MINUTES", age_s / 60, change_at_s and change_at_s / 60)
    if now["wear_um"]:
        _add_life(life_cycle, "WEAR", now["wear_um"]["estimate"] / 1000, now["limit_um"] and now["limit_um"] / 1000)
    return tool


def _statuses(now: dict[str, Any]) -> list[str]:
    """Only an edge that may go on cutting is AVAILABLE."""
    if "removed" in now:
        return [{"broken": "BROKEN", "worn": "EXPIRED"}.get(now["removed"], "USED"), "UNAVAILABLE"]
    if now["action"] == "change_now":
        return ["BROKEN" if is_broken(now) else "EXPIRED"]
    return ["USED", "AVAILABLE"] if now["action"] in ("continue", "plan_change") else ["USED"]


def _sum(used: float, left: float | None) -> float | None:
    return None if left is None else used + left


def _add_life(life_cycle: Element, kind: str, used: float, limit: float | None) -> None:
    """MTConnect counts wear in mm."""
    life = SubElement(life_cycle, "ToolLife", type=kind, countDirection="UP", initial="0")
    life.text = f"{used:.9g}"
    if limit is not None:
        life.set("limit", f"{limit:.9g}")
