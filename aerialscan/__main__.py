"""The process's entry, which takes charge of Ctrl-C before the command is imported."""

from aerialscan.interrupts import ending_on_interrupt


def main() -> None:
    with ending_on_interrupt():
        from aerialscan import cli

        cli.main(prog_name="aerialscan")


if __name__ == "__main__":
    main()
