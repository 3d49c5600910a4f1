"""Which modules mypyc compiles, and whether what is loaded was built from the source beside it."""

from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# These and the notes are declarations, which msgspec or the row generator reads at run time.
_DECLARATIONS = {"__init__", "batches", "layout", "layouts", "records", "reports", "specs"}


def _core_sources() -> list[Path]:
    paths = (path for folder in ("schemas", "engine") for path in (ROOT / folder).rglob("*.py"))
    return sorted(path.relative_to(ROOT) for path in paths)


def compiled_sources() -> list[str]:
    sources = [path for path in _core_sources() if not path.stem.endswith("notes")]
    return [str(path) for path in sources if path.stem not in _DECLARATIONS]


def source_fingerprint() -> str:
    handwritten = (path for path in _core_sources() if path.stem != "rows")
    return sha256(b"".join((ROOT / path).read_bytes() for path in handwritten)).hexdigest()


def write_rows() -> None:
    """A file that is up to date is left alone, since checks read it during the compile."""
    from schemas import layouts
    from schemas.layout import Layout, rows_source

    declared = [
        item
        for item in vars(layouts).values()
        if isinstance(item, type) and issubclass(item, Layout) and item is not Layout
    ]
    path, source = ROOT / "schemas" / "rows.py", rows_source(declared, source_fingerprint())
    if not path.exists() or path.read_text() != source:
        path.write_text(source)


def check_build() -> None:
    """A compiled module is imported in place of its source, so an edit would go unnoticed."""
    if not (ROOT / "schemas" / "rows.py").exists():
        raise SystemExit("Tapeline has not been compiled yet: run `make build`")
    from schemas.rows import SOURCE_FINGERPRINT

    if source_fingerprint() != SOURCE_FINGERPRINT:
        raise SystemExit("engine/ or schemas/ has changed since it was compiled: run `make build`")


if __name__ == "__main__":
    write_rows()
