"""Lets `python -m edgeid` stand for the `edgeid` command."""

from edgeid.cli.main import main

if __name__ == "__main__":
    main(prog_name="edgeid")
