"""The `raddle` command: its arguments, and how it ends."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from .._errors import Error, first_line
from . import bench, encode, gram, info

_COMMANDS = {"info": info, "encode": encode, "gram": gram, "bench": bench}
_FAILURE, _WRONG_USAGE, _BY_SIGNAL = 1, 2, 128


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # A later flag could change what an abbreviation means.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(_WRONG_USAGE, _one_line(f"{self.prog}: {message} (see `{self.prog} --help`)"))


class _Stopped(BaseException):
    """A signal, as an exception, so that an unfinished file is removed."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        _COMMANDS[options.command].run(options)
        sys.stdout.flush()
    except _Stopped as stop:
        return _fail(f"stopped by {signal.Signals(stop.args[0]).name}", _BY_SIGNAL + stop.args[0])
    except BrokenPipeError:
        _drop_output()
        return _BY_SIGNAL + signal.SIGPIPE
    except Error as why:
        return _fail(str(why))
    except MemoryError as why:
        return _fail(f"out of memory: {first_line(why)}")
    except OSError as why:
        _drop_output()
        return _fail(first_line(why))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="raddle", description="Quantum states from files, on the GPU or the CPU.")
    parser.add_argument("--version", action="version", version=f"raddle {info.package_version()}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.declare(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser


def _stop(number: int, _frame: object) -> NoReturn:
    raise _Stopped(number)


def _drop_output() -> None:
    """Python would try again at exit to write what is left, and print that failure too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int = _FAILURE) -> int:
    sys.stderr.write(_one_line(f"raddle: {message}"))
    return status


def _one_line(message: str) -> str:
    """A file's name may hold a line break."""
    return "\\n".join(message.splitlines()) + "\n"
