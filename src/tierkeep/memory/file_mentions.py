"""Decides whether an entry is about a file, because it cites or names it.

To find such entries quickly, each has keys: the names of its files, and of the folders that it
cites. An entry that is about a file always shares a key with it.
"""

from __future__ import annotations

from tierkeep.workspace.text_files import normalize_unicode

# These rank how closely an entry relates to a file, closest first.
_CITED, _NAMED, _IN_CITED_FOLDER, _SAME_NAME = range(4)
_MAX_PREFIX = 300
_MAX_NAME = 255
# The key of a folder ends in this.
FOLDER_MARK = ":"


def _is_path_char(char: str) -> bool:
    """Whether a character continues a path. Chinese and Japanese ones end it, like a space."""
    return (char.isalnum() and char < "\u2e80") or char in ("_", "-", ".", "/")


def _cite_rank(cite: str, path: str) -> int | None:
    """Rank a citation, which may end in lines, a symbol or a test: `:10-20`, `::test_a`."""
    if cite.startswith(path) and cite[len(path) : len(path) + 1] in ("", ":", "#"):
        return _CITED
    return _IN_CITED_FOLDER if path.startswith(cite + "/") else None


def _name_rank(text: str, path: str) -> int | None:
    """`app.py` and `src/app.py` name src/app.py. `lib/app.py` and `myapp.py` do not."""
    name = path.rpartition("/")[2]
    text = text.replace("\\", "/")
    best, at = None, text.find(name) if name else -1
    while at >= 0:
        start, end = at, at + len(name)
        at = text.find(name, end)
        after = text[end : end + 2]
        if _is_path_char(after[:1]) and not (after[0] == "." and not after[1:].isalnum()):
            continue
        if text.endswith(path, 0, end):
            start = end - len(path)
        stop = max(0, start - _MAX_PREFIX)
        while start > stop and _is_path_char(text[start - 1]):
            start -= 1
        written = text[start:end].removeprefix("./")
        plain_word = written.isalpha() and written.islower() and text[start - 1 : start] != "`"
        if not plain_word:
            if written == path or (written[:1] == "/" and written.endswith("/" + path)):
                return _NAMED
            if path.endswith("/" + written):
                best = _SAME_NAME
    return best


def closeness(text: str, cites: list[str], paths: list[str]) -> int | None:
    """How closely an entry is about one of the files. 0 is closest, and None is not at all."""
    paths = [normalize_unicode(path) for path in paths]
    ranks = [_cite_rank(normalize_unicode(cite), path) for cite in cites for path in paths]
    text = normalize_unicode(text)
    ranks += [_name_rank(text, path) for path in paths]
    return min((rank for rank in ranks if rank is not None), default=None)


def _could_name_a_file(word: str) -> bool:
    """It has a folder or an extension, or is like Makefile or LICENSE."""
    is_capitalized = word[:1].isupper() and (word.isupper() or word.endswith("file"))
    return is_capitalized or "/" in word or ("." in word and not word[-1:].isdigit())


def _name_of(path: str) -> str:
    return path.rpartition("/")[2].partition(":")[0].partition("#")[0]


def keys_of_entry(text: str, cites: list[str]) -> set[str]:
    text = normalize_unicode(text).replace("\\", "/")
    separators = {ord(char): " " for char in set(text) if not _is_path_char(char)}
    words = [word.rstrip(".") for word in text.translate(separators).split()]
    words += [word.strip("`'\"*,;()").rstrip("`.") for word in text.split()]  # Such as [id].tsx.
    paths = [*filter(_could_name_a_file, words), *text.split("`")[1::2]]
    cited = [normalize_unicode(cite).rpartition("/")[2] for cite in cites if "://" not in cite]
    names = {*map(_name_of, paths + cited), *cited, *[name + FOLDER_MARK for name in cited]}
    return {name for name in names if 0 < len(name) <= _MAX_NAME and name.isprintable()}


def keys_of_file(path: str) -> list[str]:
    """The hook entry for reads does the same in the shell."""
    *folders, name = normalize_unicode(path).split("/")
    return [name, name.rpartition(" ")[2], *[folder + FOLDER_MARK for folder in folders]]
