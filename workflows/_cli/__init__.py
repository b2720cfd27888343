"""The command line. It imports nothing heavy until a command runs."""

from franchise.pipeline import stopping


def main(arguments: list[str] | None = None) -> None:
    try:
        with stopping.unwinding():
            from franchise._cli.app import run

            run(arguments)
    except (KeyboardInterrupt, SystemExit) as stop:
        status = stop.code if isinstance(stop, SystemExit) else 130
        if arguments is None and isinstance(status, int) and status > 128:  # ours, and signaled
            stopping.exit_soon(status)
        raise SystemExit(status) from None
