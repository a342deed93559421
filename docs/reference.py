"""Prints commands.md from each command's --help. `make docs` saves it."""

import click

from sgdcli.cli.main import sgd

print("# Commands\n\nThis page is generated from `--help` by `make docs`.")
root = click.Context(sgd, info_name="sgd", terminal_width=110, **sgd.context_settings)
pages = {"sgd": root.get_help()}
pages |= {f"sgd {name}": click.Context(command, root, name).get_help() for name, command in sgd.commands.items()}
first_seen = {}
for title, page in pages.items():
    sections = []
    for section in page.split("\n\n"):  # a long section that an earlier command has too is only named
        owner = first_seen.setdefault(section, title)
        repeated = owner != title and section.count("\n") > 3
        sections.append(f"{section.splitlines()[0]} as for {owner}." if repeated else section)
    text = "\n\n".join(sections)
    print(f"\n## {title}\n\n```text\n{text}\n```")
