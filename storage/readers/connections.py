"""Connect to the server of a remote location, with the credentials that are meant for it."""

import os
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Any
from urllib.parse import parse_qsl, unquote

from obstore.store import HTTPStore, ObjectStore, from_url

from texseg.errors import TexsegError
from texseg.places import AZURE, WEB
from texseg.storage.readers.location import Location

S3 = ("s3", "s3a")
_S3_OPTIONS = ("anonymous", "endpoint", "profile", "region")
_KEYS_LAST = timedelta(minutes=10)  # botocore renews a role's keys 15 minutes before they end

Environment = tuple[tuple[str, str], ...]


def connect(location: Location, anonymous: bool = False) -> tuple[ObjectStore, str]:
    """The store that holds a remote file, and the file's key in it."""
    # A signature covers the address letter for letter, and a key cannot hold two slashes in a row.
    if location.scheme in WEB and (location.query or "//" in location.key):
        return _store(location, False, ()), ""
    root = Location("/".join(location.uri.split("/")[:3]), location.login, location.query)
    return _store(root, anonymous, _environment()), location.key


def s3_client(location: Location, anonymous: bool) -> Any:
    """botocore's client, for what obstore cannot do."""
    from botocore import UNSIGNED
    from botocore.config import Config

    options = _s3_options(location, anonymous)
    keys = options.get("credential_provider", dict)()
    return _session(None, _environment()).create_client(
        "s3",
        options.get("region"),
        endpoint_url=options.get("endpoint"),
        aws_access_key_id=keys.get("access_key_id"),
        aws_secret_access_key=keys.get("secret_access_key"),
        aws_session_token=keys.get("token"),
        config=None if keys else Config(signature_version=UNSIGNED),
    )


def _environment() -> Environment:
    """It is part of what a connection is cached under, so a change in it takes effect."""
    return tuple(item for item in os.environ.items() if item[0].startswith(("AWS_", "AZURE_")))


@lru_cache(maxsize=16)
def _store(root: Location, anonymous: bool, _: Environment) -> ObjectStore:
    client: Any = {"allow_http": True}
    user, secret = _login(root)
    options: dict[str, Any] = {}
    if root.scheme in WEB:
        if root.login:  # not in the URL, which errors quote
            login = b64encode(f"{user}:{secret}".encode()).decode()
            client["default_headers"] = {"Authorization": f"Basic {login}"}
        return HTTPStore(root.uri + f"?{root.query}" * bool(root.query), client_options=client)
    if root.scheme in S3:
        options = _s3_options(root, anonymous)
    elif root.scheme in AZURE:
        given = {"account_name": user, "account_key": secret, "sas_key": root.query}
        options = {name: value for name, value in given.items() if value}
    elif root.scheme != "gs":
        raise TexsegError(f"{root} is not on a disk, the web, S3, Azure or Google Cloud Storage")
    elif root.login or root.query:
        raise TexsegError(f"{root} takes no login; set GOOGLE_APPLICATION_CREDENTIALS")
    store: ObjectStore = from_url(root.uri, client_options=client, **options)
    return store


def _login(location: Location) -> tuple[str, str]:
    user, _, secret = location.login.partition(":")
    return unquote(user), unquote(secret)


def _s3_options(location: Location, anonymous: bool) -> dict[str, Any]:
    """The URL's own settings, then the environment's, then those of the profile in `~/.aws`."""
    from botocore.exceptions import BotoCoreError, ClientError

    given = dict(parse_qsl(location.query))
    if given.keys() - set(_S3_OPTIONS):
        raise TexsegError(f"{location} takes only these after a ?: {', '.join(_S3_OPTIONS)}")
    profile = given.get("profile")
    try:
        session = _session(profile, _environment())
        saved = session.get_scoped_config()
        options: dict[str, Any] = {"skip_signature": True}
        if location.login:
            options = {"credential_provider": partial(_keys, *_login(location), None)}
        elif not (anonymous or given.get("anonymous") == "true") and session.get_credentials():
            options = {"credential_provider": partial(_found_keys, profile)}
            _found_keys(profile)  # a login that has expired says so here
    except (BotoCoreError, ClientError) as error:
        raise TexsegError(f"cannot get credentials for {location}: {error}") from None
    for name, key, variables in (
        ("region", "region", ("AWS_REGION", "AWS_DEFAULT_REGION")),
        ("endpoint", "endpoint_url", ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")),
    ):
        values = (given.get(name), profile and saved.get(key), *map(os.getenv, variables))
        if value := next(filter(None, values), saved.get(key)):
            options[name] = value
    return options


@lru_cache(maxsize=4)
def _session(profile: str | None, _: Environment) -> Any:
    from botocore.session import Session

    return Session(profile=profile)


def _found_keys(profile: str | None) -> dict[str, Any]:
    found = _session(profile, _environment()).get_credentials().get_frozen_credentials()
    return _keys(found.access_key, found.secret_key, found.token)


def _keys(key: str, secret: str, token: str | None) -> dict[str, Any]:
    """Given as plain options, they would be mixed with the environment's session token."""
    ends = datetime.now(UTC) + _KEYS_LAST
    return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": ends}
