"""Runs the shop script of Ruby, PHP or Perl. Each writes what its runtime says of its stacks."""

import os

from harness import TARGETS, build, trace

QUIET = ["--no-probes"]
SCRIPTS = {"ruby": "ruby/shop.rb", "php": "php/shop.php", "perl": "perl/shop.pl"}


class Shop:
    def __init__(self, program, folder):
        self.program = program
        self.language = os.path.basename(program)
        self.script = TARGETS / SCRIPTS[self.language]
        self.oracle = folder / "oracle"
        self.env = {**os.environ, "ORACLE": str(self.oracle)}
        if self.language == "ruby":
            extension = build("ruby/extension.c", "-shared", "-fPIC", name="extension.so")
            self.env["EXTENSION"] = str(extension)

    def command(self, *arguments):
        return [self.program, self.script, *arguments]

    def crash(self, *arguments):
        self.oracle.unlink(missing_ok=True)
        return trace(*self.command(*arguments), options=QUIET, env=self.env).crash

    def told(self):
        """A stack for each thread, the one that crashed last. It lacks the frame that faulted."""
        return [
            [(file or None, int(line) or None, name) for file, line, name in rows]
            for part in self.oracle.read_text().strip("\n").split("\n\n")
            if (rows := [row.split("\t") for row in part.split("\n")])
        ]

    def frames(self, thread):
        frames = [frame for frame in thread["frames"] if frame.get("language") == self.language]
        return [(frame["file"], frame["line"], frame["function"]) for frame in frames]

    def names(self, thread):
        return [name for _, _, name in self.frames(thread)]

    def spelled(self, function):
        return f"main::{function}" if self.language == "perl" else function

    def from_fault(self, crash):
        """Without the function in C that the script's `fault` calls."""
        return self.frames(crash)[self.names(crash).index(self.spelled("fault")) :]
