"""Requests to the Hugging Face hub, for models and data sets. A repository is listed before any file is downloaded."""

import glob
from collections.abc import Callable, Sequence
from pathlib import Path


class HubError(Exception):
    """A failed request. Its message is a clause that names the cause."""

    def __init__(self, error: Exception) -> None:
        super().__init__(describe_hub_error(error))
        self.is_unreachable = _get_status_code(error) is None and not isinstance(error, ValueError)


def _get_status_code(error: BaseException | None) -> int | None:
    """Return the HTTP status of `error`, or of the error that the hub's client wrapped in it."""
    if error is None:
        return None
    return getattr(getattr(error, "response", None), "status_code", None) or _get_status_code(error.__cause__)


def describe_hub_error(error: Exception) -> str:
    """Return the cause of `error` as a clause. The hub replies 401 for both missing and private repositories."""
    from huggingface_hub import errors

    status_code = _get_status_code(error)
    if isinstance(error, errors.GatedRepoError):
        return "it is gated. Accept its terms on its page, and then run `hf auth login`."
    if isinstance(error, errors.RevisionNotFoundError):
        return "it has no such revision."
    if status_code == 403:
        return "access is forbidden (HTTP 403). Check your token's permissions, and any proxy or mirror."
    if status_code == 429:
        return "there were too many requests (HTTP 429). Wait a few minutes, or run `hf auth login` for a higher limit."
    if isinstance(error, errors.RepositoryNotFoundError) or status_code in (401, 404):
        return "the repository does not exist, or is private. Check the spelling, or run `hf auth login`."
    if status_code:
        return f"the server replied with HTTP {status_code}. Try again later."
    return str(error).strip().partition("\n")[0]


def find_cached_snapshot(repository: str, repo_type: str, revision: str | None) -> Path | None:
    """Return the cached directory of `revision`, which may be incomplete, without a request."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        return Path(
            snapshot_download(
                repository, repo_type=repo_type, revision=revision, allow_patterns=[], local_files_only=True
            )
        )
    except (LocalEntryNotFoundError, ValueError):
        return None


def list_cached_files(repository: str, repo_type: str, revision: str | None) -> list[str] | None:
    """Return all paths in `revision`, if an earlier download cached its listing, without a request."""
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        return [file.path for file in get_cached_repo_tree(repository, repo_type=repo_type, revision=revision)]
    except (CachedRepoTreeNotFoundError, ValueError):
        return None


def download_files(
    repository: str, repo_type: str, revision: str | None, select_paths: Callable[[list[str]], Sequence[str]]
) -> tuple[Path, Sequence[str]]:
    """List `revision`, and download the paths that `select_paths` chooses. Return their directory and those paths.

    Raises:
        HubError: If a request fails.
    """
    from huggingface_hub import list_repo_files, snapshot_download

    try:
        listed_paths = list_repo_files(repository, repo_type=repo_type, revision=revision)
    except Exception as error:  # The hub's client propagates its HTTP library's errors, which share no base class.
        raise HubError(error) from error
    paths = select_paths(listed_paths)
    try:
        patterns = list(map(glob.escape, paths))
        return Path(
            snapshot_download(repository, repo_type=repo_type, revision=revision, allow_patterns=patterns)
        ), paths
    except Exception as error:
        raise HubError(error) from error


def find_cached_files(
    repository: str, repo_type: str, revision: str | None, select_paths: Callable[[list[str]], Sequence[str]]
) -> tuple[Path, Sequence[str]] | None:
    """Return what `download_files` would, if the cache has the listing and all selected files, without a request."""
    directory = find_cached_snapshot(repository, repo_type, revision)
    listed_paths = list_cached_files(repository, repo_type, revision) if directory else None
    if directory is None or listed_paths is None:
        return None
    paths = select_paths(listed_paths)
    return (directory, paths) if all((directory / path).is_file() for path in paths) else None
