"""
A client of the Container Runtime Interface, which asks what a kubelet would. Debian has no crictl.
A message is a dict from field numbers, those of cri-api's runtime/v1/api.proto, to values.
"""

from pathlib import Path

import grpc

NODE_NAMESPACE, OWN_NAMESPACE = 2, 1
EXITED = 2


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def encode(message):
    """A list is a repeated field."""
    out = b""
    for number, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out += varint(number << 3) + varint(value)
            else:
                data = encode(value) if isinstance(value, dict) else str(value).encode()
                out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def take_varint(data):
    size = next(at for at, byte in enumerate(data) if byte < 128) + 1
    return sum(byte % 128 << 7 * at for at, byte in enumerate(data[:size])), data[size:]


def decode(data):
    """To numbers and bytes. Of a repeated field, the last."""
    message = {}
    while data:
        tag, data = take_varint(data)
        value, data = take_varint(data)
        if tag % 8 == 2:
            value, data = data[:value], data[value:]
        message[tag >> 3] = value
    return message


def pairs(mapping):
    return [{1: key, 2: value} for key, value in mapping.items()]


def security_context(spec, namespaces):
    """From a container's securityContext in a manifest."""
    capabilities = spec.get("capabilities", {})
    context = {
        1: {1: capabilities.get("add", []), 2: capabilities.get("drop", [])},
        3: namespaces,
        5: {1: spec["runAsUser"]},
        7: spec.get("readOnlyRootFilesystem", False),
    }
    if spec.get("seccompProfile") == {"type": "RuntimeDefault"}:
        context[15] = {}
    return context


class Runtime:
    def __init__(self, socket):
        self.channel = grpc.insecure_channel(f"unix:{socket}")

    def call(self, method, message, service="RuntimeService"):
        send = self.channel.unary_unary(f"/runtime.v1.{service}/{method}")
        return decode(send(encode(message), wait_for_ready=True))

    def has_image(self, name):
        return 1 in self.call("ImageStatus", {1: {1: name}}, "ImageService")

    def has_exited(self, container):
        return decode(self.call("ContainerStatus", {1: container})[1]).get(3) == EXITED

    def stop(self, container):
        """Returns its exit status."""
        self.call("StopContainer", {1: container, 2: 600})
        return decode(self.call("ContainerStatus", {1: container})[1]).get(7, 0)

    def remove(self, container):
        self.call("RemoveContainer", {1: container})

    def execute(self, container, *command):
        answer = self.call("ExecSync", {1: container, 2: list(command)})
        assert not answer.get(3), answer
        return answer.get(1, b"").decode()


class Pod:
    """It shares the node's network, so that no plug-in is needed."""

    def __init__(self, runtime, namespace, name, uid, cgroup, host_pid=False):
        self.runtime, self.logs = runtime, Path(f"/var/log/pods/{namespace}_{name}_{uid}")
        self.logs.mkdir(parents=True)
        self.namespaces = {1: NODE_NAMESPACE, 2: NODE_NAMESPACE if host_pid else OWN_NAMESPACE}
        linux = {1: cgroup, 2: {1: self.namespaces}}
        self.config = {1: {1: name, 2: uid, 3: namespace}, 3: self.logs, 8: linux}
        self.id = runtime.call("RunPodSandbox", {1: self.config})[1].decode()

    def start(self, spec, environment=None, mounts=()):
        """Takes a container as a manifest has it, and returns its id."""
        config = {
            1: {1: spec["name"]},
            2: {1: spec["image"]},
            3: spec.get("command", []),
            6: pairs(environment or {}),
            7: [{1: inside, 2: outside, 3: read_only} for inside, outside, read_only in mounts],
            11: f"{spec['name']}.log",
            15: {2: security_context(spec["securityContext"], self.namespaces)},
        }
        made = self.runtime.call("CreateContainer", {1: self.id, 2: config, 3: self.config})
        self.runtime.call("StartContainer", {1: made[1].decode()})
        return made[1].decode()

    def stop(self):
        self.runtime.call("StopPodSandbox", {1: self.id})

    def log(self, name):
        lines = (self.logs / f"{name}.log").read_text().splitlines(keepends=True)
        return "".join(line.split(" ", 3)[-1] for line in lines)
