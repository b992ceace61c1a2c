"""Adds what this build offers to the lists, and keeps its runs. It removes and replaces nothing."""

import tempfile
from pathlib import Path

import interface_lists
import kept_runs

from support.command import ROOT, Command


def record_interface(xarxa, scratch):
    interface_lists.FOLDER.mkdir(exist_ok=True)
    for name, list_facts in interface_lists.LISTS.items():
        old = interface_lists.recorded(name)
        facts = old | set(list_facts(xarxa, scratch))
        (interface_lists.FOLDER / name).write_text("".join(f"{each}\n" for each in sorted(facts)))
        print(f"{name}: {len(facts - old)} new lines")


def record_runs(xarxa, scratch):
    release = kept_runs.RELEASES / xarxa("--version").stdout.split()[1]
    for name in kept_runs.runs_of(release.name):
        if not (release / name).exists():
            kept_runs.write_run(xarxa.path, release, name, Path(tempfile.mkdtemp(dir=scratch)))
            print(f"kept {release.name}/{name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        command = Command(ROOT / "build/xarxa", folder)
        record_interface(command, Path(folder))
        record_runs(command, Path(folder))
