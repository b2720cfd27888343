"""The command line. It imports nothing heavy until a command runs."""

from franchise.pipeline import stopping


def main(arguments: list[str] | None = None) -> None:
    try:
        with stopping.unwinding():
            from franchise._cli.app import run

            run(arguments)
    except KeyboardInterrupt:
        raise SystemExit(130) from None
