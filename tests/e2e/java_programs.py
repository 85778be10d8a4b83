"""Compiles the Java programs that the tests trace."""

import functools
import tempfile

from harness import CROSS_ROOT, run

# Unlike the folder that it leads to, this has the same name in an arm64 guest and outside it.
HOME = "/usr/lib/jvm/default-java"
JNI_INCLUDES = [f"-I{HOME}/include", f"-I{HOME}/include/linux"]


@functools.cache
def compiled(*sources):
    # An arm64 guest shares /var/tmp with the machine that compiles for it.
    folder = tempfile.TemporaryDirectory(dir="/var/tmp" if CROSS_ROOT else None)
    javac = ["on-host"] * bool(CROSS_ROOT) + [f"{HOME}/bin/javac", "-J-XX:TieredStopAtLevel=1"]
    run(*javac, "-encoding", "utf8", "-source", "8", "-target", "8", "-d", folder.name, *sources)
    return folder


def compile_java(*sources):
    """The folder of their classes, which lasts as long as the tests do."""
    return compiled(*sources).name
