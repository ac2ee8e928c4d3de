"""Logs, traces and metrics."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.http.office import Office
from tests.support.http import HttpGateway

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
def collector():
    received = {"/v1/traces": b"", "/v1/metrics": b""}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            # Joined, two protobuf messages read as one.
            received[self.path] += self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def attributes(item):
    return {pair.key: pair.value.string_value or pair.value.int_value for pair in item.attributes}


def test_each_log_line_is_one_json_object_whatever_a_model_sends(gateway):
    client = gateway.plain(gateway.token("ann"), era="legacy")
    client.call("pay", {"amount": 500})
    client.ask("tools/call", name='x\n{"event": "reloaded"}\x1b[2J')
    lines = [json.loads(line) for line in gateway.stderr.splitlines()]
    assert all(line.keys() >= {"time", "level", "message"} for line in lines)
    assert [(it["caller"], it["code"]) for it in gateway.logged("call")] == [
        ("ann", "out_of_bounds"),
        ("ann", "unknown_tool"),
    ]
    assert gateway.logged("reloaded") == []


def test_traces_and_metrics_reach_a_collector_without_arguments(project, collector):
    Office(project)
    endpoint, received = collector
    with HttpGateway(project, env={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}) as gateway:
        client, parent = gateway.plain(), {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
        client.call("pay", {"amount": 5, "memo": "marker"}, meta=parent)
        client.call("pay", {"amount": 500})
        client.ask("tools/call", name="marker")
        client.post(b"{}", {"authorization": None})

    assert b"marker" not in b"".join(received.values())
    traces = ExportTraceServiceRequest.FromString(received["/v1/traces"])
    spans = [span for resource in traces.resource_spans for scope in resource.scope_spans for span in scope.spans]
    assert [(span.name, attributes(span).get("leastwise.status")) for span in spans] == [
        ("tools/call pay", "ok"),
        ("tools/call pay", "denied"),
        ("tools/call", None),
    ]
    assert [span.trace_id.hex() == TRACE for span in spans] == [True, False, False]
    [resource] = ExportMetricsServiceRequest.FromString(received["/v1/metrics"]).resource_metrics
    metrics = {metric.name: metric for scope in resource.scope_metrics for metric in scope.metrics}
    assert [point.count for point in metrics["mcp.server.operation.duration"].histogram.data_points] == [1, 1, 1]
    [refusals] = metrics["leastwise.http.refusals"].sum.data_points
    assert (attributes(refusals), refusals.as_int) == ({"http.response.status_code": 401}, 1)


def test_with_no_endpoint_nothing_observes_and_no_exporter_is_loaded():
    script = """if True:
        import sys
        from leastwise.gateway.http import serving
        from leastwise.gateway.telemetry import from_environment
        with from_environment() as telemetry:
            print(telemetry, [it for it in sys.modules if it.startswith(("opentelemetry.sdk", "opentelemetry.exp"))])
    """
    assert subprocess.check_output([sys.executable, "-c", script], env={}, text=True) == "None []\n"
