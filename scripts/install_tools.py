"""Install conda-forge packages into a folder, without root or conda: FOLDER SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def install_tools(folder: Path, specs: list[str]) -> None:
    downloads = folder.parent / "downloads"
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=downloads),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=folder, cache_dir=downloads, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_tools(Path(sys.argv[1]).resolve(), sys.argv[2:]))
    # Rattler's threads can still touch Python objects while the interpreter shuts down, and crash.
    os._exit(0)
