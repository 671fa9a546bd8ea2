"""`perfloom completion`: the script with which a shell completes commands and options."""

import click
from click.shell_completion import get_completion_class


@click.command("completion", short_help="Print the script for a shell's completion.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Prints the script with which a shell completes perfloom's commands and options.

    \b
    Examples:
      eval "$(perfloom completion bash)"     # in ~/.bashrc
      perfloom completion fish >~/.config/fish/completions/perfloom.fish
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(
        completion(context.find_root().command, {}, "perfloom", "_PERFLOOM_COMPLETE").source()
    )
