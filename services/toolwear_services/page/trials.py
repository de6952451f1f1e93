"""The buttons of a process's page that start and end a trial."""

from fastapi import APIRouter, Request, Response

from toolwear_services.http.trials import end_trial, start_trial
from toolwear_services.ledger import Author
from toolwear_services.page import admin
from toolwear_services.page.admin import AdminForm
from toolwear_services.page.processes import process_page
from toolwear_services.page.render import Notice

router = APIRouter()


@router.post("/process/trial")
async def start_or_end(request: Request) -> Response:
    runtime = request.app.state.runtime

    def act(form: AdminForm) -> Response:
        name, author = form.name("process"), Author(**form.author)
        if "end" in form.fields:
            end_trial(runtime, name, author)
            return process_page(request, name, message=Notice("done", "The trial has ended."))
        start_trial(runtime, name, author)
        return process_page(request, name, message=Notice("done", "The trial runs. Tell the operators."))

    def refused(form: AdminForm, message: Notice, status: int) -> Response:
        return process_page(request, form.name("process"), status, message=message)

    return await admin.post(request, act, refused)
