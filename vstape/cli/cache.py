"""vstape cache"""

from argparse import Namespace

from vstape.files import cache_folder

# Only these are touched, since VSTAPE_CACHE may name a folder that holds other things.
INDEXES = ("indexes/*.tapeindex", "indexes/*.tapeindex-journal", "sources/*.bsindex", "reports/*/*.npy")


def run(arguments: Namespace) -> None:
    folder = cache_folder()
    print(folder)
    for pattern in (*INDEXES, "models/checkpoint.pth"):
        for path in sorted(folder.glob(pattern)):
            size, removing = path.stat().st_size / 1e6, arguments.clear and pattern in INDEXES
            if removing:
                path.unlink()
            print(f"{size:10.1f} MB  {path.relative_to(folder)}{'  deleted' * removing}")
