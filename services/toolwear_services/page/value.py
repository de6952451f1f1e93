"""The page of what the advice has been worth, and its workbook."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from natsort import natsorted
from pydantic import BaseModel

from toolwear.store import baselines, floor, registry
from toolwear.value import figures
from toolwear.value.report import NO_MACHINE, Ranking, Report, last_days, read_period, value_report
from toolwear_services.http.schemas import MaybeName
from toolwear_services.http.tool_list import XLSX
from toolwear_services.page import admin
from toolwear_services.page.admin import AdminForm
from toolwear_services.page.render import Notice, render

USUAL_DAYS = 30
HEADLINES = ("edges", "life_percent", "followed", "ignored", "breakages", "saving")
RANKED = ("life_percent", "edge_spend", "failure_spend", "saving")

router = APIRouter()


class ValueQuery(BaseModel):
    since: str | None = None
    until: str | None = None
    machine: MaybeName = None
    process: MaybeName = None
    by: Ranking = "cost"


@router.get("/value")
async def value(request: Request, query: Annotated[ValueQuery, Query()]) -> Response:
    return await request.app.state.runtime.read(lambda: _page(request, query))


@router.get("/value.xlsx")
async def value_workbook(request: Request, query: Annotated[ValueQuery, Query()]) -> Response:
    def work() -> Response:
        from toolwear.value.workbook import workbook_of

        report = _report(request, query)
        name = f"toolwear-value-{report.period.since or 'start'}-to-{report.period.last_day}.xlsx"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(workbook_of(report), headers=headers, media_type=XLSX)

    return await request.app.state.runtime.read(work)


@router.post("/value/baseline")
async def reset_baseline(request: Request) -> Response:
    store = request.app.state.runtime.store

    def act(form: AdminForm) -> Response:
        name = registry.serving(store, form.name("process")).process
        baselines.reset(store.database, name, **form.author)
        message = Notice("done", f"From now on, {name} is measured against today's life. Earlier edges keep theirs.")
        return _page(request, ValueQuery(process=name), message)

    return await admin.post(request, act, lambda _, message, status: _page(request, ValueQuery(), message, status))


def _report(request: Request, query: ValueQuery) -> Report:
    """With no dates at all it is of the last days. An empty one leaves that end open."""
    has_dates = query.since is not None or query.until is not None
    period = read_period(query.since, query.until) if has_dates else last_days(USUAL_DAYS)
    store = request.app.state.runtime.store
    return value_report(store, period, machine=query.machine, process=query.process, by=query.by)


def _page(request: Request, query: ValueQuery, message: Notice | None = None, status: int = 200) -> Response:
    report = _report(request, query)
    reported = (name for each in report.processes for name in each.machines)
    machines = {*floor.machines(request.app.state.runtime.store.database), *reported, query.machine}
    return render(
        request,
        "value.html",
        status,
        report=report,
        query=query,
        machines=natsorted(filter(None, machines)),
        message=message,
        HEADLINES=[figure for figure in figures.FIGURES if figure.name in HEADLINES],
        RANKED=[figure for figure in figures.FIGURES if figure.name in RANKED],
        METHOD=figures.METHOD,
        NO_MACHINE=NO_MACHINE,
        known_sections=figures.known_sections,
    )
