"""Generates the row code, then compiles schemas/ and engine/ with mypyc."""

import os
import sys
from pathlib import Path

from setuptools import Extension, setup

sys.path.insert(0, str(Path(__file__).parent))

from tapeline.compiled import compiled_sources, write_rows
from tapeline.toolchain import check_toolchain


def compiled_core() -> list[Extension]:
    """One group, so that calls between modules are C calls; hidden symbols let those be inlined."""
    from mypyc.build import mypycify

    write_rows()
    extensions = mypycify(
        compiled_sources(),
        group_name="engine.core",
        opt_level=os.environ.get("MYPYC_OPT_LEVEL", "3"),
        debug_level="0",
    )
    for extension in extensions:
        extension.extra_compile_args = [*extension.extra_compile_args, "-fvisibility=hidden"]
    return extensions


check_toolchain()
# pip runs this file twice for the metadata before it builds, and mypyc takes seconds each time.
is_metadata_only = not {"egg_info", "dist_info", "sdist"}.isdisjoint(sys.argv)
setup(ext_modules=[] if is_metadata_only else compiled_core())
