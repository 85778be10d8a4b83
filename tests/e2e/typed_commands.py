"""Types the manual's commands into a shell, and compares their output with the page."""

import re
import shutil
import signal
import subprocess

from harness import FAULTTRACE, ROOT, TARGETS, TIMEOUT, eventually

CRASH_ID = r"(?<=crashes show )[0-9a-f]{16}"
# What differs between runs, machines or releases of a runtime. All else must be as the page has it.
VARYING = {
    "TIME": r"\d\d:\d\d:\d\d\.\d+|\d{4}-\d\d-\d\d [\d:]{8}|(?<=Crashed) +\w+",
    "PID": r"(?<=\w\[)\d+(?=\])|(?<=pid )\d+|(?<=kill -9 )\d+",
    "FRAME": r"#\d+",
    "OFFSET": r"\+0x[0-9a-f]+",
    "REGISTER": r"\b(r\w\w?|x\d+)(?= is NULL)",
    "CGROUP": r"(?<=cgroup)\s+/\S+",
    "FOLDER/": r"/\S+/",
    "ID": r"\b(v2-)?[0-9a-f]{16}\b",
    "PYTHON": r"python3\.\d+",
}


def section_of(page, title):
    text = (ROOT / "docs" / page).read_text()
    (section,) = re.findall(rf"(?ms)^## {title}\n(.*?)(?=^## |\Z)", text)
    return section


def steps_of(title, page="recipes.md"):
    """A section's commands, each with the output that the page shows for it."""
    text = "".join(re.findall(r"(?ms)^```console\n(.*?)^```", section_of(page, title)))
    steps = re.findall(r"(?m)^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", text)
    assert steps, f"no commands under {title}"
    return [(command.replace("\n> ", "\n").strip(), shown) for command, shown in steps]


def steady(text):
    for name, pattern in VARYING.items():
        text = re.sub(pattern, name, text)
    return " ".join(text.split())


def assert_as_shown(printed, shown):
    """A line of three dots stands for any lines. Spacing and wrapping do not count."""
    parts = [steady(part) for part in re.split(r"(?m)^\.\.\.$", shown)]
    pattern = ".*".join(part and f" {re.escape(part)}(?= )" for part in parts) + " +"
    assert re.fullmatch(pattern, f" {steady(printed)} "), f"the page has\n{shown}\nfor\n{printed}"


class Terminal:
    """A shell in a folder with the recipes' programs, and faulttrace in its PATH."""

    def __init__(self, folder):
        self.folder, self.screen, self.process = folder, folder / "screen", None
        shutil.copytree(TARGETS / "recipes", folder, dirs_exist_ok=True)
        (folder / "bin").mkdir()
        (folder / "bin/faulttrace").symlink_to(FAULTTRACE)
        self.add_command("sudo", 'exec "$@"')
        self.variables = {"PATH": f"{folder}/bin:/usr/bin:/bin", "HOME": folder, "USER": "nobody"}

    def add_command(self, name, script):
        (self.folder / "bin" / name).write_text(f"#!/bin/sh -e\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def type(self, command, **variables):
        """Starts it, and leaves it running."""
        with open(self.screen, "w") as screen:
            self.process = subprocess.Popen(
                ["sh", "-c", f"exec {command}"],
                cwd=self.folder,
                env={name: str(value) for name, value in (self.variables | variables).items()},
                stdin=subprocess.DEVNULL,
                stdout=screen,
                stderr=screen,
            )

    def wait_for(self, text, times=1):
        def is_there():
            ended = self.process.poll() is not None
            found = self.screen.read_text().count(text) >= times
            assert found or not ended, self.screen.read_text()
            return found

        eventually(is_there, f"it prints {text}")

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)

    def finish(self, shown):
        """Returns the exit status."""
        status = self.process.wait(TIMEOUT)
        assert_as_shown(self.screen.read_text(), shown)
        return status

    def follow(self, steps, **variables):
        statuses = []
        for command, shown in steps:
            self.type(command, **variables)
            statuses.append(self.finish(shown))
        return statuses

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
