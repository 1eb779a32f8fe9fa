"""The REST route for a workflow's state."""

from mergebot.sandbox.model import Json, Refusal
from mergebot.sandbox.rest import Call, route


@route("GET", "~/actions/workflows/([^/]+)")
def _workflow(call: Call, file: str) -> Json:
    call.viewer.need("read", call.repo)
    path = f".github/workflows/{file}"
    if not call.repo.objects.find(f"{call.repo.tip(call.repo.default_branch)}:{path}"):
        raise Refusal(404, "Not Found")
    return {"path": path, "state": "active"}
