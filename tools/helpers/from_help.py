"""Fills in a man page or a completion script from what the programs say to --help.

Usage: from_help.py BUILD_DIRECTORY TEMPLATE

A new flag thus needs only its line in the usage text: two spaces, the flag, a word in capitals if
it takes a value, two more spaces, and what it does. A new configuration key needs only its row in
the manual's table.
"""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parents[2] / "docs"
FLAG = re.compile(r"(?<![\w-])(--[a-z][a-z-]*|-[A-Za-z])(?![\w-])(?: '?([A-Z]+)\b)?")
USAGE = re.compile(r"^(?:Usage:| {6}) ")
KEYS_HEADER = "| Section | Key | Default | Meaning |"
# What a value is completed from, by the word that stands for it.
SOURCES = {"FILE": "files", "DIR": "directories", "PID": "pids", "USER": "users", "CMD": "commands"}
FORMATS = ["top", "folded", "pprof", "html"]
ANSWERS = {"--help": "show the usage", "--version": "show the version", "-V": "show the version"}


class Entry(NamedTuple):
    """A line of --help, with those that continue it. Prose has no term."""

    term: str
    text: str


class Option(NamedTuple):
    flag: str
    value: str
    meaning: str
    choices: list[str]


def parse_paragraph(paragraph: str) -> list[Entry]:
    entries: list[Entry] = []
    column = 0
    for line in paragraph.splitlines():
        is_usage = USAGE.match(line) and line[7:].startswith("faulttrace")
        body = line[7:] if is_usage else line.strip()
        if not is_usage and not line.startswith(" "):
            entries.append(Entry("", body))
        elif not is_usage and line.startswith("   ") and entries:
            term, text = entries.pop()
            entries.append(
                Entry(term, text + (". " if re.match("[A-Z][a-z]", body) else " ") + body)
            )
        elif gap := re.search(r"  +(?=[^- ])", body):
            column = gap.end()
            entries.append(Entry(body[: gap.start()], body[column:]))
        elif is_usage and column and body[column - 1 : column] == " ":
            entries.append(Entry(body[: column - 1], body[column:]))
        else:
            entries.append(Entry(body, ""))
    return entries


class Help:
    """What each command says. `watch` and `d` are the two that have no word of their own."""

    def __init__(self, build: Path) -> None:
        def ask(program: str, *arguments: str) -> list[list[Entry]]:
            text = subprocess.check_output([build / program, *arguments, "--help"], text=True)
            return [parse_paragraph(paragraph) for paragraph in text.split("\n\n")]

        self.of = {"watch": ask("faulttrace"), "d": ask("faulttrace", "-n", "BEGIN")}
        self.subcommands = self.words("watch", "faulttrace")
        self.of |= {name: ask("faulttrace", name) for name in self.subcommands}
        self.of["faulttraced"] = ask("faulttraced")
        self.verbs = self.words("crashes", "faulttrace crashes")

    def words(self, command: str, after: str) -> dict[str, str]:
        """The words that the lines of a usage have after some others, and what each does."""
        found = ((re.match(rf"{after} ([a-z]+)", term), text) for term, text in self.of[command][0])
        return {match[1]: text for match, text in found if match}

    def choices(self, value: str) -> list[str]:
        if value == "KIND":
            schema = json.loads((DOCS / "records.schema.json").read_text())
            return list(schema["$defs"]["cause_kind"]["examples"])
        if value == "EVENT":
            lists = {term: text for paragraph in self.of["stat"] for term, text in paragraph}
            return f"{lists['By default:']} {lists['Also:']}".split()
        return FORMATS if value == "FORMAT" else []

    def mentions(self, command: str) -> Iterator[tuple[str, str, str]]:
        """Each flag with its value and meaning, the best description first."""
        usage, *paragraphs = self.of[command]
        for paragraph in paragraphs:
            for term, text in paragraph:
                for flag, value in FLAG.findall(term if term.startswith("-") else ""):
                    yield flag, value, ANSWERS.get(flag, text or paragraph[0].text.rstrip(":"))
        for term, text in (entry for paragraph in paragraphs for entry in paragraph):
            for clause in text.split("; ") if term.startswith("-") else ():
                yield from ((flag, value, clause) for flag, value in FLAG.findall(clause) if value)
        for term, text in usage:
            yield from ((flag, value, text) for flag, value in FLAG.findall(term))
        yield from ((flag, "", ANSWERS[flag]) for flag in ("--help", "--version"))

    def options(self, command: str) -> list[Option]:
        options: dict[str, Option] = {}
        # Until a flag selects D, any of its other flags may come first.
        for source in [command, "d"] if command == "watch" else [command]:
            for flag, value, meaning in self.mentions(source):
                meaning = meaning.split(". ")[0]
                options.setdefault(flag, Option(flag, value, meaning, self.choices(value)))
        return list(options.values())


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("'", r"\(aq").replace("-", r"\-")
    return r"\&" + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)


def roff_term(term: str) -> str:
    """What is typed as it is in bold, and what stands for a value in italics."""

    def style(word: re.Match[str]) -> str:
        return f"\0{'I' if word[0].isupper() and word[0][0] != '-' else 'B'}{word[0]}\0R"

    return roff(re.sub(r"[\w-]+", style, term.replace("  ", ", "))).replace("\0", r"\f")


def man_commands(help: Help, commands: list[str]) -> Iterator[str]:
    said: list[list[Entry]] = []
    for command in commands:
        if len(commands) > 1:
            yield ".SS " + {"watch": "Watching", "d": "D scripts"}.get(command, command)
        for paragraph in help.of[command]:
            if paragraph in said:
                continue
            said.append(paragraph)
            for previous, (term, text) in zip([None, *paragraph], paragraph):
                if term:
                    yield f".TP\n{roff_term(term)}\n{roff(text)}"
                else:
                    yield roff(text) if previous and not previous.term else f".PP\n{roff(text)}"


def man_keys() -> Iterator[str]:
    manual = "\n".join(page.read_text() for page in sorted(DOCS.glob("*.md")))
    if KEYS_HEADER not in manual:
        sys.exit(f"from_help.py: no page in {DOCS} has the table {KEYS_HEADER}")
    for row in manual.split(KEYS_HEADER)[1].split("\n\n")[0].splitlines()[2:]:
        row = re.sub(r"\[([^]]*)\]\(([a-z-]+\.md)[^)]*\)", r"\1 (see \2)", row)
        row = re.sub(r"\[([^]]*)\]\(#[^)]*\)", r"\1", row)
        section, key, default, meaning = (cell.strip() for cell in row.split("|")[1:-1])
        if section:
            yield f".SS [{section.strip('`')}]"
        sentences = [meaning] * bool(meaning) + [f"Default: {default}"] * bool(default)
        yield f".TP\n{roff(key)}\n{roff('. '.join(sentences))}."


def bash_tables(help: Help) -> Iterator[str]:
    yield f"\tlocal subcommands='{' '.join(help.subcommands)}' verbs='{' '.join(help.verbs)}'"
    yield "\tlocal -A flags=("
    for command in help.of:
        yield f"\t\t[{command}]='{' '.join(option.flag for option in help.options(command))}'"
    yield "\t) values=("
    for command in help.of:
        for flag, value, _, choices in help.options(command):
            if value:
                yield f"\t\t[{command}{flag}]='{SOURCES.get(value, ' '.join(['words', *choices]))}'"
    yield "\t)"


def zsh_tables(help: Help) -> Iterator[str]:
    def action(option: Option) -> str:
        if option.choices:
            return f"_sequence compadd - {' '.join(option.choices)}"
        source = SOURCES.get(option.value)
        return "_command_names -e" if source == "commands" else f"_{source}" if source else " "

    for name, words in ("subcommands", help.subcommands), ("verbs", help.verbs):
        described = (shlex.quote(f"{word}:{meaning}") for word, meaning in words.items())
        yield f"local -a {name}=({' '.join(described)})"
    for command in help.of:
        yield f"local -a options_of_{command}=("
        for option in help.options(command):
            meaning = re.sub(r"[][:\\]", r"\\\g<0>", option.meaning)
            joint = "" if not option.value else "=" if option.flag.startswith("--") else "+"
            value = f":{option.value}:{action(option)}" if option.value else ""
            yield "\t" + shlex.quote(f"*{option.flag}{joint}[{meaning}]{value}")
        yield ")"


def fish_rules(help: Help) -> Iterator[str]:
    def rule(command: str, *words: str) -> str:
        if command == "faulttraced":
            return shlex.join(["complete", "-c", command, *words])
        return shlex.join(
            ["complete", "-c", "faulttrace", "-n", f"__faulttrace_is {command}", *words]
        )

    for place, words in ("first", help.subcommands), ("verb", help.verbs):
        yield from (rule(place, "-f", "-a", word, "-d", text) for word, text in words.items())
    for command in help.of:
        for flag, value, meaning, choices in help.options(command):
            source = SOURCES.get(value, "").replace("commands", "command")
            offer = f"(__fish_complete_{source})" if source else " ".join(choices)
            takes = ["-r", "-F"] if source == "files" else ["-x", "-a", offer] if value else []
            name = ["-l" if flag.startswith("--") else "-s", flag.lstrip("-")]
            yield rule(command, *name, *takes, "-d", meaning)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    help = Help(Path(sys.argv[1]).resolve())
    parts: dict[str, Callable[[], Iterator[str]]] = {
        "@COMMANDS@": lambda: man_commands(help, ["watch", "d", *help.subcommands]),
        "@DAEMON@": lambda: man_commands(help, ["faulttraced"]),
        "@KEYS@": man_keys,
        "@BASH@": lambda: bash_tables(help),
        "@ZSH@": lambda: zsh_tables(help),
        "@FISH@": lambda: fish_rules(help),
    }
    for line in Path(sys.argv[2]).read_text().splitlines():
        name = line.strip("#\t ")
        print("\n".join(parts[name]()) if name in parts else line)


if __name__ == "__main__":
    main()
