"""/api/v1/webhooks"""

from brevi.api.v1.paging import EntityPage, PageQuery, View, page_by_id, stored_page
from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.v1.timeline import Delivery, IssuedWebhook, NewWebhook, Webhook, WebhookPatch
from brevi.store.tables.webhooks import delivery_page


@route("GET", "/webhooks", "webhooks:read")
async def list_webhooks(call: ApiCall, query: PageQuery) -> EntityPage[Webhook]:
    """List this token's webhooks."""
    return page_by_id("webhooks", (hook.view() for hook in call.api.webhooks.seen_by(call.caller)), query)


@route("POST", "/webhooks", "webhooks:write", status=201, action="add a webhook")
async def create_webhook(call: ApiCall, body: NewWebhook) -> IssuedWebhook:
    """Have the timeline's events from now on sent to a URL, signed as Standard Webhooks."""
    return IssuedWebhook.model_validate(dict(await call.api.webhooks.create(call.caller, body)))


@route("GET", "/webhooks/{webhook_id}", "webhooks:read")
async def get_webhook(call: ApiCall, query: View, webhook_id: str) -> Webhook:
    """Read a webhook."""
    return call.api.webhooks.get(call.caller, webhook_id).view()


@route("PATCH", "/webhooks/{webhook_id}", "webhooks:write", has_precondition=True, action="edit a webhook")
async def update_webhook(call: ApiCall, query: View, body: WebhookPatch, webhook_id: str) -> Webhook:
    """Change a webhook's filter, pause it, or resume it where it stopped."""
    hook = call.api.webhooks.get(call.caller, webhook_id)
    call.require_unchanged(hook.view())
    return call.api.webhooks.update(hook, body).view()


@route("DELETE", "/webhooks/{webhook_id}", "webhooks:write", has_precondition=True, action="delete a webhook")
async def delete_webhook(call: ApiCall, webhook_id: str) -> Webhook:
    """Delete a webhook and its delivery log."""
    hook = call.api.webhooks.get(call.caller, webhook_id)
    call.require_unchanged(hook.view())
    call.api.webhooks.delete(hook)
    return hook.view()


@route("GET", "/webhooks/{webhook_id}/deliveries", "webhooks:read")
async def list_deliveries(call: ApiCall, query: PageQuery, webhook_id: str) -> EntityPage[Delivery]:
    """List a webhook's latest attempts, newest first."""
    hook = call.api.webhooks.get(call.caller, webhook_id)
    rows = delivery_page(call.core.store, hook.id, query.position("deliveries"), query.limit)
    return stored_page("deliveries", rows, Delivery.model_validate_json)
