"""The scripts in tools/scripts, on Debian's own programs; and Ruby's extension."""

import signal

import pytest

from d_harness import TextScript, aggregated, command, in_cgroup, output_of, records_of, run_d
from harness import JDK, POSTGRES, ROOT, TARGETS, build, run, trace

SCRIPTS = ROOT / "tools" / "scripts"
JAVA = f"{JDK}/bin/java"
EXTENSION = f"-I{ROOT}/build/ruby -rfaulttrace"
WIDGETS = """class Widget; def polish; end; end
kept = []
100_000.times { |i| widget = Widget.new; kept << widget if i % 100 == 0 }
kept.each(&:polish)
GC.start
puts ObjectSpace.each_object(Widget).count
$stdout.flush
exit!(0)
"""


def rows_of(name, *arguments, **options):
    result = run_d("-s", SCRIPTS / name, *arguments, **options)
    assert result.err == ""
    return [line.split() for line in result.out.splitlines() if line]


@pytest.fixture
def widgets(tmp_path):
    (tmp_path / "widgets.rb").write_text(WIDGETS)
    return tmp_path / "widgets.rb"


@pytest.mark.debian_12("Ruby's probes")
def test_ruby_objects_made_less_those_freed_are_the_live_ones(widgets):
    rows = rows_of("ruby-objects.d", *command("/usr/bin/ruby", EXTENSION, widgets))
    assert [rows[0][0], "Widget"] in rows and 1000 <= int(rows[0][0]) < 1010


@pytest.mark.debian_12("Ruby's probes")
def test_ruby_calls(widgets):
    assert ["1000", "Widget#polish"] in rows_of(
        "ruby-calls.d", *command("/usr/bin/ruby", EXTENSION, widgets)
    )


@pytest.mark.debian_12("Ruby's probes")
def test_rubys_lines_rescues_collections_and_allocations(tmp_path):
    (tmp_path / "a.rb").write_text(
        """class Widget; end
        GC.disable
        def risky = raise(IOError)
        5.times do
          Widget.new
          risky
        rescue ArgumentError, IOError
          case 1 when Integer then "not a rescue" end
        end
        3.times { GC.start }
        exit!(0)"""
    )
    records = records_of(
        """ruby$target:::line /basename(copyinstr(arg0)) == "a.rb"/ {
            self->began = 1; @lines[arg1] = count(); }
        ruby$target:::rescue /self->began/ { @[probename, arg1] = count(); }
        ruby$target:::gc-begin, ruby$target:::gc-end /self->began/ { @[probename, 0] = count(); }
        ruby$target:::object-create-start { self->start = timestamp; }
        ruby$target:::object-create-done /copyinstr(arg0) == "Widget" && timestamp > self->start/ {
            @[probename, arg2] = count(); }""",
        *command("/usr/bin/ruby", EXTENSION, tmp_path / "a.rb"),
    )
    assert aggregated(records) == {
        ("rescue", 7): 5,
        ("gc-begin", 0): 3,
        ("gc-end", 0): 3,
        ("object-create-done", 5): 5,
    }
    assert [aggregated(records, "@lines")[line] for line in (2, 5, 6)] == [1, 5, 5]


@pytest.mark.debian_12("Ruby's probes")
def test_a_report_names_the_probe_that_ruby_was_preparing():
    library = build("ruby_name_crash.c", "-shared", "-fPIC")
    until_armed = "500.times { 4.gcd(2); sleep 0.01 }"
    ruby = ["env", f"LD_PRELOAD={library}", "/usr/bin/ruby", "--disable-gems", "-e", until_armed]
    crash = trace(*ruby, options=["--probe", "ruby:cmethod-entry"]).crash
    assert crash["cause"]["evidence"][0].endswith("armed the probe ruby:cmethod-entry")


@pytest.mark.debian_12("Ruby's probes")
def test_a_script_with_rubys_old_names_finds_a_later_process(widgets, cgroup, watch):
    script = watch(
        *("--cgroup", cgroup, "-n"),
        """ruby*:::object-create-* /copyinstr(arg0) == "Widget"/ { @ = sum(1); }
        ruby*:::object-free /copyinstr(arg0) == "Widget"/ { @ = sum(-1); }
        ruby*:::function-entry /copyinstr(arg1) == "polish"/ { @calls[probename] = count(); }""",
    )
    live = run(
        *in_cgroup(cgroup, "/usr/bin/ruby", *EXTENSION.split(), "-e", f"sleep 1; load '{widgets}'")
    )
    script.process.send_signal(signal.SIGINT)
    script.wait_for("summary")
    assert aggregated(script.records) == {(): int(live)} and aggregated(
        script.records, "@calls"
    ) == {"function-entry": 1000}


@pytest.mark.debian_12("Ruby's probes")
def test_without_the_extension_the_error_says_how_to_load_it(widgets, cgroup, start):
    error = run_d(
        "-s", SCRIPTS / "ruby-objects.d", *command("/usr/bin/ruby", widgets), status=1
    ).err
    assert "ruby -rfaulttrace" in error
    start(*in_cgroup(cgroup, "/usr/bin/ruby", "-e", "puts 'waiting'; $stdout.flush; gets"))
    assert (
        "ruby -rfaulttrace" in run_d("--cgroup", cgroup, "-n", "ruby*:::object-free", status=1).err
    )


def test_the_extension_survives_stress_compaction_and_a_ractor(tmp_path):
    (tmp_path / "stress.rb").write_text(
        """class Moved; end
        moved = Array.new(2000) { Moved.new }.select.with_index { |_, i| i.even? }
        GC.compact
        GC.stress = true
        20.times { object = Class.new.new; def object.own; end }
        GC.stress = false
        moved.clear
        GC.start
        Warning[:experimental] = $VERBOSE = nil
        puts Ractor.new { Array.new(100) { "x" * 3 }.size }.take"""
    )
    script = "ruby$target:::object-free { @[substr(copyinstr(arg0), 0, 8)] = count(); }"
    steps = command("/usr/bin/ruby --disable-gems", EXTENSION, tmp_path / "stress.rb")
    result = run_d("-qn", script, *steps)
    freed = dict(line.split() for line in result.out.splitlines()[2:])
    assert (
        result.out.startswith("100\n")
        and 1990 <= int(freed["Moved"]) <= 2000
        and int(freed["#<Class:"]) > 15
    )


@pytest.mark.debian_12("Ruby's probes")
def test_the_extension_survives_irb():
    script = (
        "ruby$target:::object-free { @ = count(); } ruby$target:::method-entry { @ = count(); }"
    )
    steps = command("/usr/bin/ruby", EXTENSION, "/usr/bin/irb -f --noprompt")
    words = run_d("-qn", script, *steps, stdin=None, input=b"6 * 7\nGC.start\n").out.split()
    assert "42" in words and int(words[-1]) > 10_000


@pytest.mark.debian_12("Python's function probes")
def test_python_times(tmp_path):
    (tmp_path / "app.py").write_text(
        "import time\ndef inner(): time.sleep(0.05)\ndef outer(): inner(); inner()\nouter()\n"
    )
    rows = rows_of("python-times.d", *command("/usr/bin/python3 -S", tmp_path / "app.py"))
    inner, outer = (
        [int(n) for n in row[:3]]
        for name in ("inner", "outer")
        for row in rows
        if row[-1] == f"app.py:{name}"
    )
    assert inner[0] == inner[1] >= 100_000 and (inner[2], outer[2]) == (2, 1)
    assert abs(outer[1] - outer[0] - inner[1]) <= 1


@pytest.mark.debian_12("Python's function probes")
def test_python_flow_has_its_system_calls_in_order(tmp_path, cgroup):
    (tmp_path / "app.py").write_text(
        "import os\ndef inner(): os.getppid()\ndef start(): inner()\nstart()\n"
    )
    script = """self int depth;
        python$target:::function-entry /copyinstr(arg1) == "start" || self->depth/ {
            printf("%*s-> %s\\n", 2 * self->depth++, "", copyinstr(arg1)); }
        syscall:::entry /self->depth/ { printf("%*s%s\\n", 2 * self->depth, "", probefunc); }
        python$target:::function-return /self->depth/ {
            printf("%*s<- %s\\n", 2 * --self->depth, "", copyinstr(arg1)); }"""
    output = output_of(
        script, "--cgroup", cgroup, *command("/usr/bin/python3 -S", tmp_path / "app.py")
    )
    assert output == "-> start\n  -> inner\n    getppid\n  <- inner\n<- start\n"


@pytest.mark.debian_12("PHP's probes")
def test_php_calls(tmp_path):
    (tmp_path / "app.php").write_text(
        "<?php class A { static function f() {} } A::f(); A::f(); A::f();"
    )
    rows = rows_of(
        "php-calls.d", *command("/usr/bin/php", tmp_path / "app.php"), env={"USE_ZEND_DTRACE": "1"}
    )
    assert rows[1:] == [["1", "main"], ["3", "A::f"]]


def test_jvm_gc(tmp_path):
    source = tmp_path / "Collect.java"
    source.write_text(
        "class Collect { public static void main(String[] a) { System.gc(); System.gc(); } }"
    )
    rows = rows_of("jvm-gc.d", *command(JAVA, "-XX:+UseSerialGC", source))
    assert sum(row[-1] == "GenCollectFull" for row in rows) == 2 and ["pause", "in", "us"] in rows


def test_postgres_slow(postgres, cgroup):
    pid, connection = postgres
    (cgroup / "cgroup.procs").write_text(str(pid))
    script = TextScript("--cgroup", cgroup, "-s", SCRIPTS / "postgres-slow.d", "200")
    queries = [r"\! sleep 1", "select 1", "select pg_sleep(0.25)"]
    run(f"{POSTGRES}/psql", *(word for query in queries for word in ("-c", query)), *connection)
    (line,) = script.finish().strip().splitlines()[1:]
    assert int(line.split()[1]) >= 250 and line.endswith("select pg_sleep(0.25)")


def test_scripts_on_the_kernels_probes(cgroup):
    def rows(name, *steps):
        return rows_of(name, "--cgroup", cgroup, *command(build("functions.c"), *steps))

    assert [row[1:3] + row[4:] for row in rows("signals.d", "signal")[1:]] == [
        ["functions", "10", "functions"]
    ]
    assert ["3", "functions", "pwrite64", "9"] in rows("failed-syscalls.d", "writes=3")
    longest = rows("syscall-times.d", "nap=200", "nap=100")[-1]
    assert longest[2:] == ["2", "clock_nanosleep"] and int(longest[0]) >= 300_000
    assert any(
        row[1:4] == ["functions", "3", "0"] and "libc.so" in row[4] for row in rows("opens.d")
    )
    assert rows("execs.d", "child")[-1][2:] == ["0", "sh", "-c", "kill", "-KILL", "$$"]
    waits = rows("off-cpu.d", *["nap=200"] * 3)
    assert int(waits[-1][0]) > 150_000 and any(row[0].startswith("functions`nap+") for row in waits)


def test_each_script_is_tested_and_in_the_manual():
    tests = "".join(path.read_text() for path in TARGETS.parent.glob("e2e/test_d_*.py"))
    manual = (ROOT / "docs" / "d.md").read_text()
    assert [
        path.name
        for path in SCRIPTS.glob("*.d")
        if path.name not in tests or path.name not in manual
    ] == []
