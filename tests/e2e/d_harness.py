"""Runs D scripts."""

import signal
import subprocess
import tempfile

from harness import FAULTTRACE, IN_GUEST, TIMEOUT, faulttrace, parse_records


def saw_returns(seen, expected):
    """Of a thread's returns to a CPU. Debian's kernels, in the guests, report each one. A host's
    may leave some out, for any tracer."""
    return seen == expected if IN_GUEST else seen > 0


def run_d(*arguments, status=0, **options):
    result = faulttrace(*arguments, **options)
    result.out, result.err = (
        text.decode(errors="replace") for text in (result.stdout, result.stderr)
    )
    assert result.returncode == status, result.out[-1000:] + result.err
    return result


def output_of(script, *arguments, **options):
    """What a script prints under -q, less the line that dtrace ends with. It must not fault."""
    result = run_d("-q", "-n", script, *arguments, **options)
    assert result.err == ""
    return result.out.removesuffix("\n")


def begin(statements, declarations="", *arguments):
    return output_of(f"{declarations} BEGIN {{ {statements}; exit(0); }}", *arguments)


def command(*words):
    return ["-c", " ".join(map(str, words))]


def records_of(script, *arguments, **options):
    return parse_records(run_d("--json", "-n", script, *arguments, **options).stdout)


def printed(records):
    return [record["args"] for record in records if record["type"] == "printf"]


def aggregated(records, name="@"):
    """By key, or by the tuple of them if there is not just one."""

    def key_of(keys):
        keys = tuple(tuple(key) if isinstance(key, list) else key for key in keys)
        return keys[0] if len(keys) == 1 else keys

    return {
        key_of(record["keys"]): record["value"]
        for record in records
        if record["type"] == "aggregation" and record["name"] == name
    }


def in_cgroup(cgroup, *words):
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup, *words]


class TextScript:
    """A script in the background that prints text, from the moment that its probes are live."""

    def __init__(self, *arguments):
        self.errors = tempfile.TemporaryFile()
        ready = ["-n", 'BEGIN { printf("live\\n"); }']
        self.process = subprocess.Popen(
            [str(word) for word in (FAULTTRACE, "-q", *ready, *arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )
        assert self.process.stdout.readline() == "live\n", self.stderr()

    def stderr(self):
        self.errors.seek(0)
        return self.errors.read().decode()

    def finish(self):
        self.process.send_signal(signal.SIGINT)
        output = self.process.stdout.read()
        assert self.process.wait(TIMEOUT) == 0, self.stderr()
        return output

    def close(self):
        self.process.kill()
        self.process.wait()
