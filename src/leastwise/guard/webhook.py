"""Announce an approval over HTTP, signed as Standard Webhooks specifies."""

import asyncio
import base64
import hmac
import json
import time
from dataclasses import replace
from functools import cached_property
lazy from urllib import request

lazy from anyio import CapacityLimiter, to_thread

from leastwise.core.approvals import Approval
from leastwise.policy.faults import Faults
from leastwise.policy.model import Webhook
from leastwise.policy.urls import is_loopback
from leastwise.policy.webhook_reader import checked_key, checked_url
from leastwise.tools.launch import are_set, expanded

_ATTEMPT_SECONDS = 10.0
_PAUSES = (0, 0.25, 1.0)
_AT_ONCE = 8
_WORTH_RETRYING = {408, 429, *range(500, 600)}


class Sender:
    def __init__(self, url: str, key: bytes) -> None:
        self._url = url
        self._key = key

    @staticmethod
    def of(webhook: Webhook, faults: Faults) -> Sender | None:
        """None only with a fault."""
        if not are_set("the webhook", webhook.variables, faults):
            return None
        url = checked_url(replace(webhook.url, text=expanded(webhook.url.text)), faults)
        key = checked_key(replace(webhook.secret, text=expanded(webhook.secret.text)), faults)
        return Sender(url, key) if url and key else None

    @cached_property
    def _threads(self) -> CapacityLimiter:
        """Its own, so that a slow receiver cannot take those that tools run on."""
        return CapacityLimiter(_AT_ONCE)

    async def send(self, approval: Approval) -> None:
        body = _body(approval)
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            try:
                async with asyncio.timeout(_ATTEMPT_SECONDS):
                    status = await to_thread.run_sync(
                        self._post, approval.id, body, abandon_on_cancel=True, limiter=self._threads
                    )
            except Exception as error:
                # Only its kind: its text may quote the URL.
                cause = error.__context__ if isinstance(error.__context__, OSError) else error
                problem = f"gave no answer ({type(cause).__name__})"
                continue
            if 200 <= status < 300:
                return
            problem = f"answered with status {status}"
            if status not in _WORTH_RETRYING:
                break
        raise ConnectionError(f"the webhook {problem}")

    def _post(self, message_id: str, body: bytes) -> int:
        sent_at = str(int(time.time()))
        signature = hmac.digest(self._key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "user-agent": "leastwise",
            "webhook-id": message_id,
            "webhook-timestamp": sent_at,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        # Put together by hand, because the usual opener follows redirects.
        opener = request.OpenerDirector()
        proxies = request.ProxyHandler({} if is_loopback(self._url) else None)
        for handler in (proxies, request.HTTPHandler(), request.HTTPSHandler()):
            opener.add_handler(handler)
        with opener.open(request.Request(self._url, body, headers), timeout=_ATTEMPT_SECONDS) as response:
            status: int = response.status
            return status


def _body(approval: Approval) -> bytes:
    data = {
        "id": approval.id,
        "caller": approval.caller,
        "roles": approval.roles,
        "tenant": approval.tenant,
        "agent": approval.agent,
        "tool": approval.tool,
        "arguments": approval.arguments,
        "needs": [{"approvers": need.approvers, "who": need.who} for need in approval.needs],
        "expires_at": approval.expires_at.isoformat(),
        "text": str(approval),
    }
    return json.dumps({"type": "approval.pending", "timestamp": approval.asked_at.isoformat(), "data": data}).encode()
