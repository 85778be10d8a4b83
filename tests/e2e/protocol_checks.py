"""
Reads a request's body from standard input with its protocol's own libraries, and prints what they
make of it, as JSON. It runs in the Python of `protocols` in tools/packages/conda.
"""

import importlib
import json
import pkgutil
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.semconv._incubating import attributes as conventions
from sentry_sdk.envelope import Envelope
from symbolic.debuginfo import Archive, normalize_debug_id


def conventional_names():
    names = set()
    for module in pkgutil.iter_modules(conventions.__path__, conventions.__name__ + "."):
        values = vars(importlib.import_module(module.name)).values()
        names |= {value for value in values if isinstance(value, str)}
    return names


def otlp(body):
    """Protobuf refuses an unknown field or a wrong type, and writes the canonical form."""
    request = json_format.Parse(body, ExportLogsServiceRequest())
    holders = [logs.resource for logs in request.resource_logs]
    holders += [logs.scope_logs[0].log_records[0] for logs in request.resource_logs]
    keys = {pair.key for holder in holders for pair in holder.attributes}
    return {
        "canonical": json_format.MessageToDict(request, use_integers_for_enums=True),
        "unconventional": sorted(keys - conventional_names()),
    }


def function_at(image, address):
    """As Sentry would name it, once the file is uploaded."""
    (file,) = Archive.open(image["code_file"]).iter_objects()
    assert file.debug_id == normalize_debug_id(image["debug_id"])
    assert file.code_id == image["code_id"]
    found = file.make_symcache().lookup(address - int(image["image_addr"], 16))
    return found[-1].symbol if found else None


def sentry(body):
    envelope = Envelope.deserialize(body)
    event = envelope.get_event()
    assert envelope.headers["event_id"] == event["event_id"] and len(envelope.items) == 1
    names = []
    for frame in event["exception"]["values"][0]["stacktrace"]["frames"][::-1]:
        address = int(frame.get("instruction_addr", "0"), 16)
        for image in event["debug_meta"]["images"]:
            if 0 <= address - int(image["image_addr"], 16) < image["image_size"]:
                # A caller's address is that of the instruction after its call.
                names.append(function_at(image, address - bool(names)))
    return {"event": event, "names": names}


print(json.dumps({"otlp": otlp, "sentry": sentry}[sys.argv[1]](sys.stdin.buffer.read())))
