"""Runs the commands of docs/getting-started.md, and follows the manual's links."""

import re
import shlex
import signal
from contextlib import closing

import pytest

from daemons import enter
from harness import FAULTTRACE, ROOT, run
from typed_commands import CRASH_ID, Terminal, section_of, steps_of

pytest_plugins = ["daemon_fixtures"]
pytestmark = pytest.mark.release_only

PAGE = "getting-started.md"


@pytest.fixture
def terminal(public_dir):
    with closing(Terminal(public_dir)) as made:
        yield made


def read_store(terminal, store):
    """Has `faulttrace crashes` read this store in place of the host's."""
    (terminal.folder / "bin/faulttrace").unlink()
    terminal.add_command(
        "faulttrace",
        f'[ "$1" != crashes ] || set -- "$@" --store {store}\nexec {FAULTTRACE} "$@"',
    )


def test_install(terminal):
    """Stand-ins keep it off this machine: the packages are made and unpacked in a folder."""
    (script,) = re.findall(r"(?ms)^```sh\n(.*?)^```", section_of(PAGE, "Install"))
    folder = terminal.folder
    (folder / "bin/faulttrace").unlink()
    (folder / "tools").mkdir()
    (folder / "tools/setup").symlink_to(folder / "bin/setup")
    terminal.add_command("setup", f'for job; do grep -qrxF "[$job]" {ROOT}/tools/packages; done')
    terminal.add_command(
        "make", f'PATH=/usr/bin:/bin; exec make -C {ROOT} DEB_DIR={folder}/build/deb "$@"'
    )
    terminal.add_command(
        "apt-get", '[ "$1" = install ]; shift; for file; do dpkg-deb -x "$file" root; done'
    )
    # test_doctor.py runs doctor itself, which takes long to load every program.
    terminal.add_command("faulttrace", 'exec root/usr/bin/faulttrace "$@" --help')
    settings = terminal.variables | {"DPKG_DEB_COMPRESSOR_TYPE": "none"}
    assert "Usage: faulttrace doctor" in run("sh", "-ec", script, cwd=folder, env=settings)

    # What the next section relies on.
    text = section_of(PAGE, "Keep every crash")
    (config,) = re.findall(r"`/(etc/\S+)`", text)
    (unit,) = re.findall(r"systemctl enable --now (\S+)", text)
    assert re.search(r"(?m)^all = true$", (folder / "root" / config).read_text())
    (service,) = folder.glob(f"root/**/systemd/system/{unit}.service")
    assert f"--config /{config}\n" in service.read_text()


def test_keep_every_crash(terminal, daemon, cgroup):
    """The test starts the daemon on a cgroup, where systemd would start it on the whole host."""
    (enable, _), (crash, shown), listing, (show, report) = steps_of("Keep every crash", PAGE)
    assert "systemctl" in enable
    running = daemon()
    read_store(terminal, running.store)
    terminal.type(f"{shlex.join(map(str, enter(cgroup)))} {crash}")
    assert terminal.finish(shown) == -signal.SIGSEGV
    running.wait_for("crashes_total", 1)
    assert terminal.follow([listing]) == [0]

    (crash_id,) = re.findall(r"(?m)^[0-9a-f]{16}", terminal.screen.read_text())
    assert terminal.follow([(re.sub(CRASH_ID, crash_id, show), report)]) == [0]


def test_which_command_answers_what(terminal, start):
    # What each prints once it is at work, and whether it then goes on until Ctrl-C.
    expected = {
        "faulttrace -p PID": ("watching pid", True),
        "faulttrace -- COMMAND": ("CRASH", False),
        "faulttrace crashes top": ("null-dereference in read_label", False),
        "faulttrace stacks -p PID": ("<module>", False),
        "faulttrace profile -p PID -d 0.1": ("Profile of pid", False),
        "faulttrace stat -p PID -d 0.1": ("task-clock", False),
        "faulttrace -l -p PID": ("gc-start", False),
        "faulttrace -s SCRIPT.d": ("hello", False),
    }
    commands = re.findall(r"`(faulttrace .*?)`", section_of(PAGE, "Which command answers what"))
    assert commands == [command.removesuffix(" -d 0.1") for command in expected]

    idle = start("/usr/bin/python3", "-uc", "print('waiting'); input()")
    (terminal.folder / "SCRIPT.d").write_text('BEGIN { trace("hello"); exit(0); }')
    saved = terminal.folder / "saved"
    read_store(terminal, saved)
    for command, (text, goes_on) in expected.items():
        launches = "COMMAND" in command
        command = command.replace("-- COMMAND", f"--save {saved} -- python3 shop.py")
        terminal.type(command.replace("PID", str(idle.pid)))
        terminal.wait_for(text)
        if goes_on:
            terminal.interrupt()
        assert terminal.finish("...") == (128 + signal.SIGSEGV if launches else 0), command


def test_every_link_leads_to_a_file_and_a_heading():
    def prose(path):
        return re.sub(r"(?ms)^ *```.*?^ *```", "", path.read_text())

    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", prose(path))
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            path = page.parent / name if name else page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
