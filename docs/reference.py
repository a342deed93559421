"""Prints commands.md from each command's --help. `make docs` saves it."""

import click

from sgdcli.cli.main import sgd

print("# Commands\n\nThis page is generated from `--help` by `make docs`.")
root = click.Context(sgd, info_name="sgd", terminal_width=110, **sgd.context_settings)
for context in [root, *(click.Context(command, root, name) for name, command in sgd.commands.items())]:
    print(f"\n## {context.command_path}\n\n```text\n{context.get_help()}\n```")
