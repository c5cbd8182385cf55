"""The `serve` command."""

from typing import Annotated

import typer

from fashionsim.core.errors import InputError
from fashionsim.server.settings import Settings


def serve(
    task: Annotated[
        list[str] | None,
        typer.Option(
            help="A task's name or path; may be repeated. The first is the default, otherwise kirana. "
            "Bundled tasks are always served."
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(help="0.0.0.0 lets other machines in, with no password.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="PORT", min=0, max=65535, help="0 picks a free one.")] = 8000,
    hide_state: Annotated[
        bool, typer.Option("--hide-state", help="Keep what an agent should not see out of /state.")
    ] = False,
    max_sessions: Annotated[int, typer.Option(min=1, help="Sessions open at once.")] = Settings.max_sessions,
    idle_timeout: Annotated[
        float, typer.Option(help="Seconds until an unused session expires.")
    ] = Settings.idle_timeout,
    access_log: Annotated[bool, typer.Option("--access-log", help="Print each request.")] = False,
    fresh_episodes: Annotated[
        bool,
        typer.Option("--fresh-episodes", help="With no seed, the five retailers play new episodes too."),
    ] = False,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            help="A proxy in front of the server, or another site that may use it, "
            "such as https://shop.example; may be repeated."
        ),
    ] = None,
) -> None:
    """Serve every task over HTTP and WebSocket, under the OpenEnv contract."""
    from fashionsim.server.app import create_app, listen, run

    if not 0 < idle_timeout < float("inf"):
        raise InputError(f"--idle-timeout must be a number of seconds above 0, not {idle_timeout:g}")
    settings = Settings(
        task or (), hide_state, max_sessions, idle_timeout, fresh_episodes, allow_origin or ()
    )
    app = create_app(settings)
    run(app, listen(host, port), access_log)
