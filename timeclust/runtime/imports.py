"""Which of the package's files a module imports. Its kernels can hold code and constants from those alone."""

import functools
import hashlib
import re
from pathlib import Path

_ROOT = Path(__file__).parents[2]
# Parsing the files would add a tenth of a second to every command. A test compares this with the parser.
_IMPORT = re.compile(r"^ *(?:from|import) (timeclust[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


@functools.cache
def digest_with_imports(file: Path) -> bytes:
    """A digest of a module's source, and of all that it imports from the package, directly or not."""
    return hashlib.sha256(b"".join(_digest(each) for each in sorted(with_imports(file)))).digest()


def with_imports(file: Path) -> set[Path]:
    found = {file}
    waiting = [file]
    while waiting:
        new = _imported_by(waiting.pop()) - found
        found |= new
        waiting += new
    return found


@functools.cache
def _imported_by(file: Path) -> set[Path]:
    files = set[Path]()
    for module, names in _IMPORT.findall(_source(file)):
        path = _ROOT.joinpath(*module.split("."))
        if path.is_dir():
            # What is imported from a folder is a name in its `__init__`, or a module or a folder in it.
            inner = [name + end for name in re.findall(r"\w+", names) for end in (".py", "/__init__.py")]
            files.update(filter(Path.exists, (path / name for name in ["__init__.py", *inner])))
        else:
            files.add(path.with_suffix(".py"))
    return files


@functools.cache
def _digest(file: Path) -> bytes:
    return hashlib.sha256(_source(file).encode()).digest()


@functools.cache
def _source(file: Path) -> str:
    return file.read_text("utf-8")
