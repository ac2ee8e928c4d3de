"""OpenTelemetry traces and metrics. Unless an endpoint is set, none of this is imported or run."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter
from typing import Any

from mcp.server.context import CallNext
from mcp.shared.exceptions import MCPError
from mcp_types.methods import SPEC_CLIENT_METHODS
lazy from opentelemetry import propagate
lazy from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
lazy from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
lazy from opentelemetry.metrics import Meter
lazy from opentelemetry.sdk.metrics import MeterProvider
lazy from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
lazy from opentelemetry.sdk.resources import Resource
lazy from opentelemetry.sdk.trace import TracerProvider
lazy from opentelemetry.sdk.trace.export import BatchSpanProcessor
lazy from opentelemetry.trace import SpanKind, StatusCode, Tracer

from leastwise.gateway.visits import Context

_SECONDS_BUCKETS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]


class Telemetry:
    """It records no argument, result or error text, and no name that a model made up."""

    def __init__(self, tracer: Tracer, meter: Meter) -> None:
        self._tracer = tracer
        self._durations = meter.create_histogram(
            "mcp.server.operation.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS_BUCKETS
        )
        self._refusals = meter.create_counter("leastwise.http.refusals", "{request}")

    def count_refusal(self, status: int) -> None:
        self._refusals.add(1, {"http.response.status_code": status})

    async def observe(self, ctx: Context, call_next: CallNext) -> Any:
        exchange: Any = ctx.request
        method = ctx.method if ctx.method in SPEC_CLIENT_METHODS else "_OTHER"
        about = {"mcp.method.name": method, "mcp.protocol.version": ctx.protocol_version}
        tool = (ctx.params or {}).get("name") if method == "tools/call" else None
        if isinstance(tool, str) and tool in exchange.session.policy.tools:
            about["gen_ai.tool.name"] = tool
        carried = {key: value for key, value in (ctx.meta or {}).items() if isinstance(value, str)}
        started = perf_counter()
        with self._tracer.start_as_current_span(
            f"{method} {about.get('gen_ai.tool.name', '')}".strip(),
            propagate.extract(exchange.headers | carried),
            SpanKind.SERVER,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                result = await call_next(ctx)
                about |= _outcome_of(result) if method == "tools/call" else {}
                return result
            except BaseException as error:
                about["error.type"] = str(error.code) if isinstance(error, MCPError) else type(error).__name__
                raise
            finally:
                self._durations.record(perf_counter() - started, about)
                span.set_attributes(about | {"user.id": exchange.session.caller.id})
                if "error.type" in about:
                    span.set_status(StatusCode.ERROR)


def _outcome_of(result: Any) -> dict[str, str]:
    if (ours := result.get("_meta", {}).get("leastwise")) is None:
        return {"leastwise.status": "pending" if "inputRequests" in result else "ok"}
    failure = {"error.type": ours["code"]} if ours["status"] == "error" else {}
    return {"leastwise.status": ours["status"], "leastwise.code": ours["code"], **failure}


def _is_exported(signal: str) -> bool:
    is_off = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    is_off |= os.environ.get(f"OTEL_{signal}_EXPORTER") == "none"
    return not is_off and any(os.environ.get(f"OTEL_EXPORTER_OTLP_{part}ENDPOINT") for part in ("", f"{signal}_"))


@contextmanager
def from_environment() -> Iterator[Telemetry | None]:
    """Raises ImportError if an endpoint is set and the `otel` extra is not installed."""
    if not _is_exported("TRACES") and not _is_exported("METRICS"):
        yield None
        return
    resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "leastwise"})
    traces = TracerProvider(resource=resource)
    if _is_exported("TRACES"):
        traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    readers = [PeriodicExportingMetricReader(OTLPMetricExporter())] if _is_exported("METRICS") else []
    metrics = MeterProvider(readers, resource)
    with ExitStack() as stack:
        stack.callback(traces.shutdown)
        stack.callback(metrics.shutdown)
        yield Telemetry(traces.get_tracer("leastwise"), metrics.get_meter("leastwise"))
