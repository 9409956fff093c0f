"""From a model reference to a local file or folder."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import xxhash
from filelock import FileLock

from crawlmill.core.cache import cache_folder
from crawlmill.core.errors import CrawlmillError, UsageError, summary_of
from crawlmill.core.files import content_digest, write_whole
from crawlmill.core.startup import quiet_hub

STARTER_FOLDER = Path(__file__).with_name("starter")
STARTER_MODELS = {f"starter/{name}": f"{name}.npz" for name in ("quality", "topic", "format")}
GPT_NEOX = "hf://EleutherAI/pythia-70m@a39f36b100fe8a5377810d56c3f4789b9c53ac42/tokenizer.json"
MINILM = "hf://sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
HUB_REFERENCE = re.compile(
    r"hf://(?P<dataset>datasets/)?(?P<repo>[\w.-]+/[\w.-]+)(?:@(?P<revision>[\w.-]+))?(?:/(?P<file>.*[^/]))?"
)
BUILT_IN_DETECTOR = "resiliparse"
STALL_SECONDS = 60
# Of a folder's files. Pickled weights could run code, so they are never fetched or read.
_MODEL_SUFFIXES = (".json", ".txt", ".model", ".safetensors", ".npz", ".py")


def fetch(reference: str) -> Path:
    """The file that a reference names. A remote one is downloaded once."""
    if reference in STARTER_MODELS:
        return STARTER_FOLDER / STARTER_MODELS[reference]
    if reference.startswith(("hf://", "https://", "http://")):
        if (stand_in := _stand_in(reference)) and stand_in.is_file():
            return stand_in
        return _from_hub(reference) if reference.startswith("hf://") else _from_web(reference)
    path = Path(reference).expanduser()
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise UsageError(
            reference,
            "there is no readable file of this name",
            f"Name a path, hf://OWNER/REPO[/FILE], an https:// address, or {', '.join(STARTER_MODELS)}.",
        )
    return path


def is_folder(reference: str) -> bool:
    if match := HUB_REFERENCE.fullmatch(reference):
        return not match["file"]
    return reference not in STARTER_MODELS and os.path.isdir(os.path.expanduser(reference))  # noqa: PTH111, PTH112


def placed(reference: str) -> str:
    """A path must still hold for `mix` and the services, which run in other folders."""
    path = Path(reference).expanduser()
    is_local = reference not in (*STARTER_MODELS, BUILT_IN_DETECTOR) and os.path.exists(path)  # noqa: PTH110
    return str(path.absolute()) if is_local else reference


def folder_reference(name: str) -> str:
    """Where only a folder makes sense, OWNER/NAME means a repository of the hub."""
    name = placed(name)
    return f"hf://{name}" if re.fullmatch(r"\w[\w.-]*/[\w.-]+(@[\w.-]+)?", name) else name


def fetch_folder(reference: str) -> Path:
    """A folder, or a whole repository of the hub, which is downloaded once."""
    if not is_folder(reference):
        raise UsageError(reference, "there is no such model folder", "Name a folder, or hf://OWNER/REPO.")
    if not (match := HUB_REFERENCE.fullmatch(reference)):
        return Path(reference).expanduser()
    if (stand_in := _stand_in(reference)) and stand_in.is_dir():
        return stand_in
    # The hub's own cache does not tell a whole snapshot from a few of its files.
    note = cache_folder() / "snapshots" / xxhash.xxh3_64_hexdigest(reference.encode())
    if note.is_file() and (folder := Path(note.read_text())).is_dir():
        return folder
    quiet_hub()
    from huggingface_hub import snapshot_download

    try:
        patterns = [f"*{suffix}" for suffix in _MODEL_SUFFIXES]
        found = snapshot_download(match["repo"], revision=match["revision"], allow_patterns=patterns)
    except Exception as error:
        raise _unavailable(reference, error) from error
    with write_whole(note) as file:
        file.write(os.fsencode(found))
    return Path(found)


def model_files(folder: Path) -> list[Path]:
    """Relative to it. Hidden ones are other programs' business."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix in _MODEL_SUFFIXES)
    return sorted(path for path in found if not any(part.startswith(".") for part in path.parts))


def digest(reference: str) -> str:
    """Names the content. Each version of a file is read only once."""
    if not is_folder(reference):
        return _file_digest(fetch(reference).resolve())
    folder = fetch_folder(reference)
    contents = [(str(name), _file_digest((folder / name).resolve())) for name in model_files(folder)]
    return xxhash.xxh3_128_hexdigest(ascii(contents).encode())


def _stand_in(reference: str) -> Path | None:
    folder = os.environ.get("CRAWLMILL_MODELS")
    return Path(folder, _base_name(reference)).expanduser() if folder else None


def _file_digest(path: Path) -> str:
    stat = path.stat()
    version = (str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    if stat.st_size < 1 << 24:  # quick to read, and to rewrite within one tick of the file system's clock
        return content_digest(path)
    note = cache_folder() / "digests" / xxhash.xxh3_128_hexdigest(ascii(version).encode())
    with suppress(OSError):
        return note.read_text()
    found = content_digest(path)
    with suppress(OSError), write_whole(note) as file:
        file.write(found.encode())
    return found


def _from_hub(reference: str) -> Path:
    match = HUB_REFERENCE.fullmatch(reference)
    if not (match and match["file"]):
        raise UsageError(
            reference, "this is not a hub reference", "Write hf://[datasets/]OWNER/REPO[@REVISION]/FILE."
        )
    repo, file, revision = match["repo"], match["file"], match["revision"] or "main"
    kind = "dataset" if match["dataset"] else "model"
    quiet_hub()
    from huggingface_hub import constants

    # The client takes longer to import than a small run takes, so look in its cache first. This also holds
    # a branch at one commit for all workers and for a resumed run.
    cached = Path(constants.HF_HUB_CACHE, f"{kind}s--{repo.replace('/', '--')}")
    branch = cached / "refs" / revision
    path = cached / "snapshots" / (branch.read_text() if branch.is_file() else revision) / file
    if path.is_file():
        return path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repo, file, repo_type=kind, revision=revision))
    except Exception as error:  # the client's errors and its HTTP library's have no common base
        raise _unavailable(reference, error) from error


def _from_web(url: str) -> Path:
    path = cache_folder() / "downloads" / xxhash.xxh3_64_hexdigest(url.encode()) / (_base_name(url) or "file")
    if path.is_file():
        return path
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with FileLock(path.parent.with_suffix(".lock")):
            if not path.is_file():
                with urlopen(url, timeout=STALL_SECONDS) as response, write_whole(path) as file:
                    shutil.copyfileobj(response, file)
                    if response.length:
                        raise OSError(f"the connection closed {response.length:,} bytes early")
    except (OSError, HTTPException, ValueError) as error:
        raise _unavailable(url, error) from error
    return path


def _base_name(reference: str) -> str:
    # Every repository has a tokenizer.json, and one must not pass for another.
    if (
        (match := HUB_REFERENCE.fullmatch(reference))
        and reference != GPT_NEOX
        and match["file"] in (None, "tokenizer.json")
    ):
        return str(PurePosixPath(match["repo"].partition("/")[2], match["file"] or ""))
    try:
        return PurePosixPath(urlsplit(reference).path).name
    except ValueError as error:
        raise UsageError(reference, f"this is not an address ({error})", "Check its spelling.") from error


def _unavailable(reference: str, error: Exception) -> CrawlmillError:
    return CrawlmillError(
        reference,
        f"the download failed ({summary_of(error)})",
        f"Check the name and the network, or get {_base_name(reference)} by other means "
        "and set CRAWLMILL_MODELS to the folder that holds it.",
    )
