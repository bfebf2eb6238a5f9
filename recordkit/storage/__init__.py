"""Local files and fsspec URLs behind one set of functions. Every failure is a StorageError."""

from recordkit.storage.listing import (
    DANGLING,
    Listing,
    escape,
    exists,
    find_file,
    glob,
    is_file,
    is_folder,
    is_pattern,
    list_folder,
    require_unchanged,
    stat,
    stat_or_dangling,
    walk,
)
from recordkit.storage.paths import (
    PathLike,
    Paths,
    absolute,
    as_list,
    as_path,
    contains,
    full_path,
    is_absolute,
    is_below,
    is_reachable,
    is_remote,
    is_zip_member,
    join,
    name,
    parent,
    relative,
    split_url,
    stem,
    suffix,
    with_suffix,
)
from recordkit.storage.reading import (
    OverLimitError,
    RangeReader,
    ReaderFile,
    read_bytes,
    read_lines,
    read_listing,
    read_text,
)
from recordkit.storage.remote import is_web
from recordkit.storage.writing import (
    make_folder,
    move,
    open_in_place,
    open_output,
    remove,
    remove_file,
    sync,
    write_bytes,
)
from recordkit.storage.zips import as_folder, as_given
