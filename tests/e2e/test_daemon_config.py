"""faulttraced --check, and configurations as people save them."""

import os
import signal
import subprocess

import pytest

from daemons import CAPPED, FAULTTRACED, UNSANITIZED_DAEMON, crashers, crashes, free_ports
from harness import FAULTTRACE, ROOT, TIMEOUT, eventually, faulttrace, run
from proxies import proxy

pytest_plugins = ["daemon_fixtures"]

PLAIN = """[watch]
cgroup = {cgroup}
probes = other:name(int, str) test:text(str)
[store]
path = {store}
max_size = 3m
[metrics]
listen = {listen}
"""

VARIANTS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac, no last line end": lambda text: text.replace("\n", "\r").rstrip(),
    "tabs and indents": lambda text: text.replace(" = ", "\t=\t").replace("\n", " \n\t"),
    "case and dashes": lambda text: text.replace("[store]", "[ Store ]")
    .replace("max_size", "Max-Size")
    .replace("3m", "3 MiB"),
    "comments": lambda text: "# Crashes\n" + text.replace("\n", "  ; it's so\n\n  # and\n"),
    "quotes": lambda text: "".join(
        line.replace(" = ", ' = "') + '" # note\n' if "=" in line else line + "\n"
        for line in text.splitlines()
    ),
    "pasted": lambda text: text.replace(" ", "\xa0"),
    "joined": lambda text: text.replace("[", "\ufeff[").replace("path", "\u200b\fpath") + "\x1a",
    "colons": lambda text: text.replace(" = ", ": ").replace("3m", "3072KB"),
    "list over lines": lambda text: text.replace("probes =", "probes =\n ").replace(
        " test:", ",\n  test:"
    ),
    "repeated key": lambda text: text.replace(" test:", "\nprobes = test:"),
    "long line": lambda text: text.replace("probes =", "probes =" + " filler:name" * 50),
}


def check(path, *options, program=(FAULTTRACED,)):
    command = [*program, "--config", path, *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_means_what_the_plain_file_does(daemon, cgroup, variant):
    running = daemon()
    listen = running.sections["metrics"]["listen"]
    text = PLAIN.format(cgroup=cgroup, store=running.store, listen=listen)
    running.config.write_bytes(VARIANTS[variant](text).encode())
    running.reload()
    assert running.metric("config_last_reload_successful") == 1, running.log()
    assert running.metric("store_max_bytes") == 3 << 20
    assert "other:name(int, str) in" in running.log() and "test:text(str) in" in running.log()


@pytest.mark.parametrize(
    "lines,words",
    [
        ("[stor]", ":3: unknown section [stor]"),
        (
            "[store]\nmax_sise = 1m",
            ":4: max_sise: no such key in [store]\n  did you mean max_size?",
        ),
        (
            "listen = 127.0.0.1:1",
            ":3: listen: no such key in [watch]\n  it belongs under [metrics]",
        ),
        ("[store]\nmax_size = lots", ":4: max_size: it needs a size"),
        ("[store]\nmax_size = 1k", ":4: max_size: it needs a size from 256k"),
        ("[store]\nmax_size = 1,5g", ":4: max_size: it needs a size"),
        ("[store]\nmax_size =", ":4: max_size: it has no value"),
        ("[store]\nmax_size = 1m\nmax_size = 2m", ":5: max_size: it is already set on line 4"),
        ("[store]\nmax_size = 1m\n  2m", ":5: max_size: it takes one value"),
        ("[store]\nmax_size 1m", ":4: the line is neither"),
        ("[store\nmax_size = 1m", ":3: the line is neither"),
        ("[store] max_size = 1m", ":3: the line is neither"),
        ('[store]\npath = "/var/x', ":4: path: its quotes do not match"),
        ("[store]\npath = “/var/x”", ":4: path: '“/var/x”' has typographic quotes"),
        ("[store]\npath = /var/x;note", ":4: path: '/var/x;note' may end in a comment"),
        ("[store]\nhost = a // note", ":4: host: 'a // note' may end in a comment"),
        ("[store]\npath = ~/x", ":4: path: '~/x' is not expanded"),
        ("[store]\nhost = $HOSTNAME", ":4: host: '$HOSTNAME' is not expanded"),
        ('probes = a:b(c d"', "ends in a quote that nothing opens"),
        ('[fleet]\ninclude = (a b"', ":4: include: it takes argv,"),
        ("[store]\npath = /dev/null", ":4: path: cannot keep a store in /dev/null"),
        ("[store]\ngroup = no-such-group", ":4: group: there is no group"),
        ("all = maybe", ":3: all: it needs true or false"),
        ("all = true", ":2: cgroup: it contradicts all = true on line 3"),
        ("cgroup = /etc", ":3: cgroup: /etc is not a cgroup v2 directory"),
        ("probes = a:b c", ":3: probes: bad probe 'c'"),
        ("[analysis]\nuser = root", ":4: user: root is privileged"),
        ("[analysis]\ntimeout = soon", ":4: timeout: it needs a time"),
        ("[metrics]\nlisten = 9465", ":4: listen: it needs ADDRESS:PORT"),
        ("[metrics]\nlisten = 127.0.0.1:70000", ":4: listen: it needs ADDRESS:PORT"),
        ("[fleet]\nurl = 127.0.0.1:8123", ":4: url: bad URL: it must begin with http://"),
        ("[fleet]\nurl = http://127.0.0.1:port", ":4: url: bad URL: its port"),
        ("[fleet]\ninclude = argv secrets", ":4: include: it takes argv,"),
        ("[fleet]\ndatabase = a;b", ":4: database: bad database"),
        ("[fleet]\ndatabase = a", ":4: database: it is of no use without url"),
        ("[fleet]\ncredentials_file = none", ":4: credentials_file: cannot read"),
        ("[fleet]\ncredentials_file = conf", "conf must hold one line, USER:PASSWORD"),
        ("[fleet]\nca_file = conf", "conf holds no certificate"),
        ("ignore = killed, kiled", ":3: ignore: 'kiled' is no kind of cause\n  the kinds are:"),
        ("[otlp]\nurl = 127.0.0.1:4318", ":4: url: bad URL: it must begin with http://"),
        ("[otlp]\nheaders_file = conf", "conf must hold lines of NAME: VALUE"),
        ("[otlp]\ninterval = 2s", ":4: interval: it is of no use without url"),
        ("[sentry]\nurl = http://SECRET@127.0.0.1/1", "in [sentry]\n  its keys are: dsn"),
        ("[sentry]\ndsn = http://127.0.0.1/1", ":4: dsn: it has no key"),
        ("[sentry]\ndsn = http://SECRET@127.0.0.1/", ":4: dsn: it has no project"),
        ("[sentry]\ndsn = “http://SECRET@127.0.0.1/1”", ":4: dsn: bad URL"),
        ("[sentry]\nenvironment = a/b", ":4: environment: it may have at most 64 bytes"),
        ("[webhook]\nurl = http://127.0.0.1/SECRET x", ":4: url: bad URL: it must have no spaces"),
        ("[webhook]\nurl = http://127.0.0.1/a/\nb/SECRET", ":5: the line is neither"),
        ("[webhook]\nwhen = always", ":4: when: it needs new or every"),
        ("[kubernetes]\ncredentials_file = conf", "conf must hold one line, a token"),
        ("[kubernetes]\nnode_root = conf", "conf is no directory"),
    ],
)
def test_bad_setting_is_named_by_line_and_key(tmp_path, cgroup, lines, words):
    (tmp_path / "conf").write_text(f"[watch]\ncgroup = {cgroup}\n{lines}\n")
    result = check(tmp_path / "conf", "--check")
    assert result.returncode == 1 and words in result.stderr, result.stderr
    assert result.stderr.startswith(f"faulttrace: {tmp_path}/conf:")
    assert "SECRET" not in result.stderr


@pytest.mark.parametrize(
    "contents,words",
    [
        (b"", "there is nothing to watch"),
        (b"[watch]\nall = no\n", ":2: all: there is nothing to watch"),
        (b"all = true\n", ":1: all: it comes before any section"),
        ("[watch]\nall = true\n".encode("utf-16"), "is UTF-16"),
    ],
)
def test_whole_host_is_never_a_default(tmp_path, contents, words):
    (tmp_path / "conf").write_bytes(contents)
    result = check(tmp_path / "conf", "--check")
    assert result.returncode == 1 and words in result.stderr


@pytest.mark.parametrize(
    "make,words",
    [
        (lambda path: path.symlink_to("/dev/zero"), "larger than the 1 MiB"),
        (os.mkfifo, "there is nothing to watch"),
        (lambda path: path.write_text("[watch]\nprobes =" + " a:b" * 200000), "list at most 1024"),
        (lambda path: path.write_text("[store]\npath = " + "x" * 999999), "at most 4096 bytes"),
        (lambda path: path.write_text("[store]\nhost = " + "x" * 256), "at most 255 bytes"),
        (lambda path: path.write_text("[watch]\n" * 130000), "there is nothing to watch"),
    ],
)
def test_huge_or_endless_configuration_is_refused_in_bounded_memory(tmp_path, make, words):
    make(tmp_path / "conf")
    result = check(tmp_path / "conf", "--check", program=[*CAPPED, UNSANITIZED_DAEMON])
    assert result.returncode == 1 and words in result.stderr, result.stderr


def test_credentials_as_people_save_them_are_sent_alike_or_refused(tmp_path):
    def log_in(contents):
        (tmp_path / "secret").write_bytes(contents)
        result = faulttrace(
            "crashes", "top", "--fleet", url, "--credentials-file", tmp_path / "secret"
        )
        assert b"w0rd" not in result.stderr
        return logins.pop() if logins else result.stderr.decode()

    logins = []
    with proxy("", lambda body, forward: (200, b""), logins=logins) as url:
        for text in [
            "me:pass#w0rd",
            "\ufeff# mine\r\n\r\nme:pass#w0rd\r\n",
            "; mine\r\tme:pass#w0rd \t\r",
            '"me:pass#w0rd"\n',
        ]:
            assert log_in(text.encode()) == "me:pass#w0rd", text
        assert log_in(b"'me: w0rd # '") == "me: w0rd # "
        for contents, words in [
            (b"me:w0rd # mine", "quotes, a comment or a space"),
            (b'me:"w0rd"', "quotes, a comment or a space"),
            (b"me: w0rd", "quotes, a comment or a space"),
            ("me:w0rd".encode("utf-16"), "is UTF-16"),
            (b"me\nw0rd\n", "must hold one line"),
            (b"me:" + b"w0rd" * 2000, "larger than the 4 KiB"),
        ]:
            assert words in log_in(contents), contents


def test_check_changes_nothing(tmp_path, cgroup):
    (tmp_path / "conf").write_text(PLAIN.format(cgroup=cgroup, store="new", listen="[::1]:1"))
    result = check(tmp_path / "conf", "--check")
    assert (result.returncode, result.stdout) == (0, f"{tmp_path}/conf is valid\n")
    assert [path.name for path in tmp_path.iterdir()] == ["conf"]
    assert check(ROOT / "deploy" / "faulttraced.conf", "--check").returncode == 0


def test_usage():
    assert "--check" in run(FAULTTRACED, "--help")
    assert run(FAULTTRACED, "--version") == run(FAULTTRACE, "--version")
    assert subprocess.run([FAULTTRACED], capture_output=True).returncode == 2


def test_reload_that_cannot_be_applied_leaves_the_old_one_running(daemon):
    running, other = daemon(), daemon()
    good = running.config.read_text()
    taken = other.sections["metrics"]["listen"]
    for text, words in [
        (good + "bogus = 1\n", ":7: bogus: no such key"),
        (good.replace(running.sections["metrics"]["listen"], taken), ":6: listen: cannot listen"),
        (good.replace(str(running.store), str(other.store)), ":4: path: another faulttraced"),
    ]:
        running.config.write_text(text)
        running.reload()
        assert words in running.log() and running.metric("config_last_reload_successful") == 0
        running.crash(crashers(), "loop")
    assert running.total() == 3 and running.get("/healthz")[0] == 200


def test_reload_moves_the_store_and_the_listener(daemon):
    running = daemon()
    first = running.store
    running.crash(crashers(), "loop")
    running.configure(
        store={"path": running.directory / "second"},
        metrics={"listen": f"127.0.0.1:{free_ports(1)[0]}"},
    )
    running.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded" in running.log(), "it has reloaded")
    running.crash(crashers(), "loop", 2, count=2)
    assert running.total() == 2 and len(crashes("list", "--store", first)) == 1


def test_faulttrace_starts_without_the_daemons_libraries():
    linked = run("ldd", FAULTTRACE)
    assert "libbpf" in linked
    assert not any(name in linked for name in ("sqlite", "curl", "microhttpd", "inih", "jansson"))
