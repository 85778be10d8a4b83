"""Who sent a fatal signal, and the ends that --report asks for."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from daemons import HOSTILE_TEXT, as_text, enter, run_in
from harness import AS_NOBODY, eventually, faulttrace, functions, trace, trace_text

pytest_plugins = ["daemon_fixtures"]

PYTHON = "/usr/bin/python3"
SIGNALS, EXITS = ["--report", "signal"], ["--report", "exit"]
# An alarm makes timeout(1) act at once, so no test has to guess how long a start takes. Until
# timeout sleeps it may not know its child, and would exit alone.
HANG = """import os, signal, time
def poll_queue():
    while ") S" not in open(f"/proc/{os.getppid()}/stat").read(): time.sleep(0.01)
    os.kill(os.getppid(), signal.SIGALRM)
    while True: time.sleep(0.1)
poll_queue()"""
RUBY_HANG = """sleep 0.01 until File.read("/proc/#{Process.ppid}/stat").include?(") S")
Process.kill(:ALRM, Process.ppid); sleep"""


def reported(*command, options):
    """Without the shells and wrappers that end likewise."""
    crashes = trace(*command, options=["--no-probes", *options]).of("crash")
    (crash,) = [crash for crash in crashes if crash["comm"] not in ("sh", "timeout")]
    return crash


@pytest.mark.kernel
def test_sender_that_is_not_watched_has_its_command_user_and_cgroup(watch, cgroup):
    victim = subprocess.Popen([*AS_NOBODY, "sleep", "600"])
    eventually(lambda: Path(f"/proc/{victim.pid}/comm").read_text() == "sleep\n", "it sleeps")
    watcher = watch("-p", victim.pid, "--no-probes", *SIGNALS)
    argv = ["/bin/dash", "-c", f"kill -USR1 {victim.pid}", "", HOSTILE_TEXT]
    run_in(cgroup, *AS_NOBODY, *argv)
    result = watcher.finish()
    crash, sender = result.crash, result.crash["sender"]
    assert victim.wait() == -signal.SIGUSR1 and crash["memory"] is None
    assert (crash["cause"]["kind"], crash["signal_code"]) == ("killed", "SI_USER")
    assert sender["argv"] == [*argv[:-1], as_text(HOSTILE_TEXT)] and sender["uid"] == 65534
    assert sender["exe"] == os.path.realpath(argv[0]) and sender["cgroup"].endswith(cgroup.name)
    assert result.of("exit")[0]["sender"] == {"pid": sender["pid"], "comm": "dash"}


def test_long_command_of_a_sender_is_marked_as_cut():
    crash = trace("sh", "-c", "kill -ABRT $$ #" + "x" * 5000).crash
    assert crash["sender"]["argv_truncated"] and crash["sender"]["argv"][2].startswith("kill")


def test_timeout_shows_what_the_script_was_doing():
    command = ["timeout", "600", PYTHON, "-c", HANG]
    assert not trace(*command, options=["--no-probes"]).of("crash")
    crash = reported(*command, options=SIGNALS)
    assert (crash["signal"], crash["cause"]["kind"]) == ("SIGTERM", "killed")
    assert crash["sender"]["argv"] == command and "poll_queue" in functions(crash)
    text = trace_text(*command, options=["--no-probes", *SIGNALS])
    assert "Killed with SIGTERM by timeout" in text and "command    timeout 600" in text


def test_signal_that_a_handler_raises_again_is_its_first_senders():
    crash = reported("timeout", "600", "ruby", "-e", RUBY_HANG, options=SIGNALS)
    assert crash["sender"]["comm"] == "timeout" and "raised it again" in str(crash["cause"])


def test_broken_pipe_and_alarm_have_their_own_causes():
    crash = reported("sh", "-c", "yes | true", options=SIGNALS)
    assert crash["comm"] == "yes" and "had no reader" in crash["cause"]["summary"]
    crash = reported(PYTHON, "-c", "import signal as s; s.setitimer(0, .01); s.pause()",
                     options=SIGNALS)
    assert (crash["signal"], crash["signal_code"]) == ("SIGALRM", "SI_KERNEL")
    assert crash["sender"] is None and "timer" in crash["cause"]["next_step"]


@pytest.mark.parametrize(
    "command,status,message",
    [
        (["cat", "/nowhere"], 1, "cat: /nowhere: No such file or directory"),
        (["ls", "--colour-me"], 2, "ls: unrecognized option '--colour-me'"),
        (["tar", "tf", "/nowhere"], 2, "tar: /nowhere: Cannot open: No such file or directory"),
        (["mv", "one"], 1, "mv: missing destination file operand after 'one'"),
        ([PYTHON, "-c", "import sys; sys.exit('no licence left')"], 1, "no licence left"),
        (["perl", "-e", 'die "bad row\n"'], 255, "bad row"),
        (["false"], 1, None),
    ],
)
def test_failing_exit_is_explained_by_its_last_words(command, status, message):
    result = trace(*command, options=["--no-probes", *EXITS], env={**os.environ, "LC_ALL": "C"})
    crash = result.crash
    assert (crash["cause"]["kind"], crash["cause"]["message"]) == ("failed-exit", message)
    assert (crash["signal"], crash["exit_status"], result.status) == (None, status, status)


def test_failing_exit_shows_the_thread_that_called_it():
    script = "import os, threading\ndef give_up(): os._exit(3)\n"
    script += "threading.Thread(target=give_up).start(); threading.Event().wait()"
    crash = reported(PYTHON, "-c", script, options=EXITS)
    assert crash["tid"] != crash["pid"] and "give_up" in functions(crash)


def test_shell_is_not_explained_by_words_that_a_childs_failure_followed():
    def cause(script):
        return trace("sh", "-c", script, options=["--no-probes", *EXITS]).of("crash")[-1]["cause"]

    passed_on = cause("echo 'error: will retry' >&2; /bin/false; exit")
    assert passed_on["message"] is None and "as its child false[" in passed_on["summary"]
    assert cause("/bin/false; echo 'error: no' >&2; /bin/true; exit 1")["message"] == "error: no"


def test_status_143_names_the_signal_and_its_sender():
    script = "import signal, os; signal.signal(15, lambda *_: os._exit(143))\n" + HANG
    crash = reported("timeout", "600", PYTHON, "-c", script, options=EXITS)
    assert crash["cause"]["summary"] == "Exited with status 143 after SIGTERM from timeout"


def test_each_word_asks_only_for_its_own_ends_and_changes_no_other_cause():
    script = f"true; /bin/false; sh -c 'kill $$'; {PYTHON} -c 1/0; true"

    def kinds(*options):
        crashes = trace("sh", "-c", script, options=["--no-probes", *options]).of("crash")
        return [crash["cause"]["kind"] for crash in crashes]

    assert kinds(*EXITS) == ["failed-exit", "uncaught-exception"]
    assert kinds(*SIGNALS) == ["killed", "uncaught-exception"]
    assert kinds("--report", "exit,signal") == ["failed-exit", "killed", "uncaught-exception"]
    refused = faulttrace("--report", "exits", "--", "true")
    assert refused.returncode and b"takes exit, signal or both, not 'exits'" in refused.stderr


def test_daemon_reports_them_and_a_senders_command_stays_on_the_host(daemon, fleet, start):
    include = {**fleet.section, "include": "timeline registers message"}
    running = daemon(watch={"report": "exit, signal", "output": "yes"}, fleet=include)
    running.crash("cat", "/nowhere")
    victim = start(*enter(running.cgroup), "sh", "-c", "echo waiting; read line")
    subprocess.run(["sh", "-c", f"kill -USR2 {victim.pid} # hunter2"], check=True)
    running.wait_for("shipped_crashes_total", 2)
    killed, failed = running.ask("list")
    assert "No such file" in failed["cause"]["message"] and "hunter2" in killed["sender"]["argv"][2]
    assert running.ask("show", failed["id"])[0]["cause"] == failed["cause"]
    assert fleet.ask("show", killed["id"])[0]["sender"] == {**killed["sender"], "argv": None}
    assert "hunter2" not in str(fleet.rows())
    running.reload(fleet={"include": "argv"})
    running.crash("sh", "-c", "kill $$")
    running.wait_for("shipped_crashes_total", 3)
    assert fleet.ask("list")[0]["sender"]["argv"] == ["sh", "-c", "kill $$"]
