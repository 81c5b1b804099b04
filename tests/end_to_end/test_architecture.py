"""The folders and their includes are those of docs/architecture.md."""

import re

from harness import ROOT

TABLE = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
USES = {
    folder: set(re.findall("`(.*?)`", uses))
    for folder, uses in re.findall(r"^\| `(.*?)` \|.*\|(.*)\|$", TABLE, re.MULTILINE)
}
SOURCES = [
    path
    for top in {folder.split("/")[0] for folder in USES}
    for path in (ROOT / top).rglob("*")
    if path.suffix in (".cc", ".cu", ".h")
]


def folder_of(path):
    if path.endswith(".pb.h"):
        return "proto"
    return max((folder for folder in USES if path.startswith(f"{folder}/")), key=len)


def within_reach(folder):
    return {folder}.union(*map(within_reach, USES[folder]))


def test_includes_follow_the_table():
    strays = []
    for source in SOURCES:
        name = str(source.relative_to(ROOT))
        allowed = within_reach(folder_of(name))
        for header in re.findall(r'^#include "(.*)"', source.read_text(), re.MULTILINE):
            is_ours = (ROOT / header).exists() or header.endswith(".pb.h")
            if is_ours and folder_of(header) not in allowed:
                strays.append((name, header))
    assert strays == []
    assert {folder_of(str(source.relative_to(ROOT))) for source in SOURCES} == set(USES)


def test_who_knows_grpc():
    knowing = {path.relative_to(ROOT).parts[0] for path in SOURCES if "<grpc" in path.read_text()}
    assert knowing == {"client", "proto", "server"}
