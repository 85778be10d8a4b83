"""Runs `faulttrace profile`, and reads what it writes."""

import re
import subprocess
import tempfile

from harness import FAULTTRACE, IN_GUEST, TIMEOUT, Watcher, build
from harness import contains_in_order, eventually, faulttrace

RATE = 499 if IN_GUEST else 1999
NO_FRAME_POINTERS = ("-fomit-frame-pointer", "-fno-stack-clash-protection")


def busy(*flags, **options):
    return build("busy.c", *NO_FRAME_POINTERS, *flags, **options)


def nearly_all(part, whole):
    """A stack's page can be out of reach for a moment, as when the kernel moves it."""
    return part > 0 and whole - part <= 1 + whole / 200


def margin_of_chance(samples):
    """Five standard deviations of a share of three quarters, and a little for the unevenness."""
    return 0.02 + 5 * (0.75 * 0.25 / samples) ** 0.5


class Folded:
    """A profile in the folded format. Each stack is a tuple, with its thread first."""

    def __init__(self, text, stderr):
        self.text, self.stderr = text.decode(), stderr
        lines = [line.rsplit(" ", 1) for line in self.text.splitlines()]
        self.lost = sum(int(count) for stack, count in lines if stack == "[lost]")
        self.stacks = [(tuple(s.split(";")), int(count)) for s, count in lines if s != "[lost]"]
        self.total = sum(count for _, count in self.stacks)
        summary = re.search(r"(\d+) (?:wall-clock )?samples? in .* Hz, (\d+) lost", stderr)
        assert summary and summary.groups() == (str(self.total), str(self.lost)), stderr

    def where(self, condition):
        return sum(count for stack, count in self.stacks if condition(stack))

    def count(self, *names):
        """The samples that have these frames, in this order from the outside."""
        return self.where(lambda stack: contains_in_order(stack, names))

    def share(self, *names):
        return self.count(*names) / self.total

    def complete(self):
        return self.where(lambda stack: not {"[cut short]", "[guessed]"} & set(stack)) / self.total

    def __repr__(self):
        return self.text[-4000:] + self.stderr


def profile(*command, options=(), rate=RATE, **popen):
    result = faulttrace("profile", "--format=folded", "-F", rate, *options, "--", *command, **popen)
    assert result.returncode == 0, result.stderr
    return Folded(result.stdout, result.stderr.decode())


class Profiler(Watcher):
    """A profile of something that is already there, from when it has begun to sample."""

    def __init__(self, *arguments, rate=RATE):
        self.output, self.errors = tempfile.TemporaryFile(), tempfile.NamedTemporaryFile()
        command = [FAULTTRACE, "profile", "--format=folded", "-F", rate, *arguments]
        self.process = subprocess.Popen(map(str, command), stdout=self.output, stderr=self.errors)
        eventually(lambda: self.stderr() or self.process.poll() is not None, "it has started")
        assert "sampling" in self.stderr()

    def stderr(self):
        with open(self.errors.name) as errors:
            return errors.read()

    def finish(self, by_signal=None):
        self.resume()
        if by_signal:
            self.process.send_signal(by_signal)
        assert self.process.wait(TIMEOUT) == 0, self.stderr()
        self.output.seek(0)
        return Folded(self.output.read(), self.stderr())
