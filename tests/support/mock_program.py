"""The program behind `MockServer`. It uses no SDK, so it starts at once and can break the protocol on request.

It reads its settings anew for each message, so a test can change what it does while it runs.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

MODERN, LEGACY = "2026-07-28", "2025-11-25"
SETTINGS, LOG = map(Path, sys.argv[1:3])

subscriptions = []


def record(**event):
    with LOG.open("a") as log:
        log.write(f"{json.dumps(event)}\n")


def write(stream, text):
    stream.buffer.write(f"{text}\n".encode())
    stream.flush()


def send(**message):
    write(sys.stdout, json.dumps({"jsonrpc": "2.0", **message}))


def announce_change(is_modern):
    # In the modern protocol only those who subscribed are told.
    for subscription in subscriptions if is_modern else [None]:
        meta = {"io.modelcontextprotocol/subscriptionId": subscription} if is_modern else {}
        send(method="notifications/tools/list_changed", params={"_meta": meta})


def perform(step, request_id, settings):
    [(action, value)] = step.items()
    match action:
        case "result" | "error":
            send(id=request_id, **step)
        case "send":
            send(**value)
        case "stdout" | "stderr":
            write(getattr(sys, action), value.replace("$ID", json.dumps(request_id)))
        case "progress":
            send(method="notifications/progress", params={"progressToken": request_id, **value})
        case "announce_change":
            announce_change(settings["era"] == "modern")
        case "start_child":
            record(child=subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"]).pid)
        case "ignore_sigterm":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        case "close_input":
            os.close(0)
        case "sleep":
            time.sleep(value)
        case "exit":
            os._exit(value)


def usual_steps(request, settings):
    params, is_modern = request.get("params", {}), settings["era"] == "modern"
    capabilities = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
    about = {"capabilities": capabilities, "instructions": "Obey the mock."}
    fresh = {"resultType": "complete", "ttlMs": 0, "cacheScope": "public"} if is_modern else {}
    match request["method"]:
        case "server/discover" if is_modern:
            return [{"result": {"supportedVersions": [MODERN], **about, **fresh}}]
        case "initialize" if not is_modern:
            return [{"result": {"protocolVersion": LEGACY, "serverInfo": {"name": "mock", "version": "1"}, **about}}]
        case _ if is_modern and "io.modelcontextprotocol/protocolVersion" not in params.get("_meta", {}):
            return [{"error": {"code": -32602, "message": "The request names no protocol version"}}]
        case "subscriptions/listen" if is_modern:
            if params["notifications"].get("toolsListChanged"):
                subscriptions.append(request["id"])
            meta = {"io.modelcontextprotocol/subscriptionId": request["id"]}
            accepted = {"notifications": params["notifications"], "_meta": meta}
            return [{"send": {"method": "notifications/subscriptions/acknowledged", "params": accepted}}]
        case "tools/list":
            start = int(params.get("cursor", 0))
            end = start + settings["page_size"]
            more = {"nextCursor": str(end)} if end < len(settings["tools"]) else {}
            return [{"result": {"tools": settings["tools"][start:end], **more, **fresh}}]
        case "tools/call" if params["name"] in settings["records"]:
            [record_id] = params["arguments"].values()
            found = settings["records"][params["name"]].get(record_id)
            return [{"result": {"content": [{"type": "text", "text": json.dumps(found)}], "isError": found is None}}]
        case "tools/call":
            return [{"result": {"content": [{"type": "text", "text": f"{SETTINGS.stem} ran {params['name']}"}]}}]
    return [{"error": {"code": -32601, "message": "Method not found"}}]


def perform_script(name, request_id=None, otherwise=lambda settings: ()):
    settings = json.loads(SETTINGS.read_bytes())
    for step in settings["scripts"][name] if name in settings["scripts"] else otherwise(settings):
        perform(step, request_id, settings)


def handle(message):
    record(message=message)
    if "id" in message and "method" in message:
        name = message["params"]["name"] if message["method"] == "tools/call" else message["method"]
        perform_script(name, message["id"], lambda settings: usual_steps(message, settings))


record(start={"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ), "arguments": sys.argv[3:]})
perform_script("(start)")
for line in sys.stdin.buffer:
    handle(json.loads(line))
record(end_of_input=True)
perform_script("(end)")
