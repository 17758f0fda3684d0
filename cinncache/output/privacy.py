"""Takes credentials and private paths out of text that is made to be shared."""

import getpass
import os
import re
from contextlib import suppress

MASK = "***"
_SECRET_WORD = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|authorization|cookie|signature"
    r"|(?:api|access|secret|private|account|auth)[-_]?key(?:[-_]?id)?|\b[as]k)"
)
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|(?:(?:Bearer|Basic|Token) )?[^\s"',;&)}\]`]+)"""
# In each pattern, group 1 stays and the rest is masked.
_CREDENTIALS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://)(?:[^\s/:@]*:(?![0-9]+/)\S{0,400}|[^\s/]{1,400})(?=@)",  # a URL's login
        r"(://[^\s/:@\[]*:)(?![0-9]{1,5}\b)[^\s/]+",  # the same, cut before its `@`
        r"(\b\w+:)[^\s/:@]+(?=@[\w-]+[.:/]\w)",  # the same, with no scheme
        r"((?<=\S)[?&][\w.%-]{1,64}=)[^\s&\"'`)]+",  # a URL's parameters
        rf"({_SECRET_WORD}\\?[\"']? ?(?:=|:(?!:)) ?)(?![0-9]{{1,3}}\b|None\b)(?:b(?=[\"']))?{_VALUE}",
        rf"(--[\w-]{{0,40}}{_SECRET_WORD}(?: +|[\"'], [\"']))[^\s\"']+",
        r"(\b(?:Bearer|Basic) )(?=[a-z]{0,40}[0-9=._-])[\w.~+/=-]{8,}",
        r"()\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abps]-|(?-i:AKIA|ALTAK|eyJ))[\w.-]{16,}",
    )
]
_PART = r"""[^\s/\\:"'`<>|,;()\[\]{}*?=]+"""
# A folder's name may hold single spaces, if a separator follows it.
_PATH = re.compile(
    rf"(?<![\w./\\)\]<~*])(?:file://|[A-Za-z]:(?=[\\/][^/])|~\w*|(?:\.\./)*\.\.)?"
    rf"(?:[/\\]{{1,2}}{_PART}(?: [A-Z]\w*(?=[/\\]))*){{2,}}[/\\]?"
)
_HOME = re.compile(rf"(?<![\w.-])(?:home|Users)[/\\]+{_PART}")
_SYSTEM = re.compile(r"/(?:usr|lib|lib64|bin|etc|dev|proc|sys|paddle)/(?!home/|people/)")
_LAYER = re.compile(r"/(?!Users/|Volumes/)[A-Z_][\w/]*/")  # Paddle names a layer as `/Net/Linear_1/`
_IN_PACKAGE = re.compile(r".*[/\\](?:site|dist)-packages[/\\]")


def mask_credentials(text: str) -> str:
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\g<1>{MASK}", text)
    return text


def for_sharing(text: str) -> str:
    """The text with credentials masked, and with each path cut to its last parts."""
    if not any(mark in text for mark in "/\\=: -") and not text.startswith(("hf_", "gh", "AKIA", "eyJ")):
        return text  # a name or a number, as most values are
    text = mask_credentials(text)
    if "/" not in text and "\\" not in text:
        return text
    return _HOME.sub("...", _PATH.sub(_short_path, text))


def shared_path(path: str) -> str:
    """For a command: relative if it is under the current folder, or else its name. A URL loses its login."""
    if "://" in path:
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", path)
    relative = os.path.relpath(path)
    if relative.split(os.sep)[0] == os.pardir or for_sharing(relative) != relative:
        relative = os.path.basename(os.path.abspath(path))
    return f"./{relative}" if relative.startswith(("-", "@")) else relative


def _short_path(found: re.Match[str]) -> str:
    """A path under the current folder becomes relative. Of any other, the file's name is left."""
    path = found[0]
    if found.string[: found.start()].endswith(":") and path.startswith("//"):
        return path  # the rest of a URL
    if _SYSTEM.match(path) or _LAYER.fullmatch(path) or re.fullmatch(r"(?:\\[nrtux]\w*)+", path):
        return path
    if package := _IN_PACKAGE.match(path):
        return path[package.end() :]
    with suppress(OSError):
        if path.startswith(here := os.getcwd() + os.sep) and _user() not in path[len(here) :].split(os.sep):
            return path[len(here) :]
    *folders, name = re.split(r"[/\\]+", path.rstrip("/\\"))
    if folders[-1] in ("home", "Users") or name == _user():
        return "..."
    # A folder such as `node3` tells one rank's log from another's. Any other could be a person's name.
    is_rank = re.fullmatch(r"(?:(?:node|rank|worker|host|pod|gpu)[-_.]?)?[0-9]{1,4}|logs?", folders[-1])
    return f"{folders[-1]}/{name}" if is_rank else name


def _user() -> str | None:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return None
