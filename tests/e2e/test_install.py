"""What `make install` gives: its files, the man pages, and completions in the real shells."""

import os
import pty
import re
import select
import subprocess
from functools import cache

import pytest

from harness import ROOT, TIMEOUT, UNSANITIZED, run

pytestmark = pytest.mark.release_only

COMMANDS = [
    "faulttrace",
    "faulttrace -n BEGIN",
    "faulttrace profile",
    "faulttrace stacks",
    "faulttrace stat",
    "faulttrace crashes top",
    "faulttrace doctor",
    "faulttraced",
]
# A line so far, and all that may complete it in a directory with file.txt and folder.
COMPLETIONS = {
    "faulttrace pro": {"profile"},
    "faulttrace crashes ": {"top", "list", "show", "export", "init", "expire"},
    "faulttrace crashes show fi": {"file.txt"},
    "faulttrace crashes top --kind null-": {"null-dereference", "null-call"},
    "faulttrace profile --format ": {"top", "folded", "pprof", "html"},
    "faulttrace stat -e major": {"major-faults"},
    "faulttrace --save f": {"folder"},
    "faulttrace -o fi": {"file.txt"},
    "faulttrace -u nobod": {"nobody"},
    "faulttrace -qn BEGIN --sav": set(),
    "faulttrace --json -- faulttraced --ch": {"--check"},
    "faulttraced --config fi": {"file.txt"},
}

BASH = r"""
source /usr/share/bash-completion/bash_completion
for COMP_LINE; do
    COMP_POINT=${#COMP_LINE} COMPREPLY=()
    read -ra COMP_WORDS <<<"$COMP_LINE"
    [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    __load_completion "${COMP_WORDS[0]}"
    _faulttrace "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
done
"""
FISH = "for line in $argv; echo (complete -C $line | string split -f1 \\t); end"
# zsh completes only at a terminal. This has Tab print each match between marks, and insert none.
ZSH = r"""
fpath=($PREFIX/share/zsh/site-functions $fpath)
autoload -U compinit && compinit -u -D
compadd() {
    local -a found
    [[ ${@[1,(i)(-|--)]} == *-[OAD]\ * ]] || builtin compadd -O found "$@"
    matches+=($found)
    builtin compadd "$@"
}
report() { matches=(); _main_complete; compstate[insert]= compstate[list]=; print "<<$matches>>" }
zle -C report complete-word report
bindkey -e '^I' report
print '<<''>>'
"""


def make(*arguments):
    return run("make", "-s", "-C", ROOT, *arguments)


def files_in(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-[A-Za-z])(?![\w-])", text))


@cache
def answer(command, *words):
    program, *arguments = command.split()
    command = [ROOT / "build" / program, *arguments, *words]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    return result.stdout + result.stderr


def is_refused(command, flag):
    """The second --help ends it, if the flag takes the first for its value."""
    return "unknown option" in answer(command, flag, "--help", "--help")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={path}")
    return path


@cache
def man(prefix, page):
    settings = {"MANPATH": f"{prefix}/share/man", "MANWIDTH": "200", "PATH": os.defpath}
    result = subprocess.run(
        ["man", "--warnings", page], env=settings, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert not re.search("@[A-Z]+@", result.stdout)
    return result.stdout


def complete_in_zsh(lines, **options):
    terminal, side = pty.openpty()
    shell = subprocess.Popen(
        ["zsh", "-fi"], stdin=side, stdout=side, stderr=side, start_new_session=True, **options
    )
    os.close(side)

    def reply_to(keys):
        os.write(terminal, keys.encode())
        output = b""
        while not (match := re.search(rb"<<([^<>]*)>>", output)):
            assert select.select([terminal], [], [], TIMEOUT)[0], output
            output += os.read(terminal, 65536)
        return match[1].decode()

    try:
        reply_to("eval $SETUP\n")
        return [reply_to(f"\x15{line}\t") for line in lines]
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)


@pytest.fixture(scope="module", params=["bash", "zsh", "fish"])
def offered(request, prefix, tmp_path_factory):
    """What a shell offers for each line, having found the installed completions by itself."""
    home = tmp_path_factory.mktemp("home")
    (home / "file.txt").touch()
    (home / "folder").mkdir()
    environment = {
        "HOME": home,
        "PATH": f"{prefix}/bin:{prefix}/sbin:{os.defpath}",
        "XDG_DATA_DIRS": prefix / "share",
        "PREFIX": prefix,
        "SETUP": ZSH,
        "TERM": "vt100",
    }
    lines = [*COMPLETIONS, *(f"{command} -" for command in COMMANDS)]
    if request.param == "zsh":
        replies = complete_in_zsh(lines, cwd=home, env=environment)
    else:
        script = {"bash": [BASH, "bash"], "fish": [FISH]}[request.param]
        replies = run(request.param, "-c", *script, *lines, cwd=home, env=environment).splitlines()
    return {
        line: {word.rstrip("/=") for word in reply.split()}
        for line, reply in zip(lines, replies, strict=True)
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_man_page_has_every_flag(prefix, command):
    flags = flags_in(answer(command, "--help"))
    assert len(flags) > 3 or "doctor" in command
    assert flags - flags_in(man(prefix, command.split()[0])) == set()


def test_man_page_has_every_key_of_the_configuration(prefix, tmp_path):
    def refusal(text):
        (tmp_path / "conf").write_text(text)
        command = [UNSANITIZED + "d", "--check", "--config", tmp_path / "conf"]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT).stderr

    page = man(prefix, "faulttraced.conf")
    sections = re.findall(r"\[(\w+)\]", refusal("[none]\nkey = 1\n").split("sections are")[1])
    assert "watch" in sections
    for section in sections:
        keys = refusal(f"[{section}]\nnothing_like_a_key = 1\n").split("keys are:")[1].split()
        part = re.search(rf"^   \[{section}\]\n(.*?)^(?:   )?\S", page, re.M | re.S)[1]
        assert set(re.findall(r"^ {7}(\w+)", part, re.M)) == set(keys)


def test_shell_offers_every_flag_that_a_command_takes(offered):
    for command in COMMANDS:
        flags = offered[f"{command} -"]
        missing = flags_in(answer(command, "--help")) - flags
        assert [flag for flag in missing if not is_refused(command, flag)] == [], command
        # Before a flag has selected D, D's flags are offered too.
        takers = COMMANDS[:2] if command == "faulttrace" else [command]
        assert [flag for flag in flags if all(is_refused(c, flag) for c in takers)] == [], command


def test_shell_completes_commands_and_values(offered):
    assert {line: offered[line] for line in COMPLETIONS} == COMPLETIONS


def test_completions_know_every_profile_format():
    refusal = answer("faulttrace profile", "--format", "?")
    named = set(re.search("choose from: (.*)", refusal)[1].split())
    assert named == COMPLETIONS["faulttrace profile --format "]


def test_uninstall_removes_what_was_installed_and_nothing_else(tmp_path):
    root = tmp_path / "with space"
    make("install", f"DESTDIR={root}")
    assert "usr/local/share/man/man8/faulttraced.8" in files_in(root)
    (root / "usr/local/share/faulttrace/scripts/mine.d").touch()
    make("uninstall", f"DESTDIR={root}")
    assert files_in(root) == {"usr/local/share/faulttrace/scripts/mine.d"}
