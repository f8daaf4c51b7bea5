import pickle
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from texseg.errors import TexsegError
from texseg.places import Place
from texseg.settings import RunSettings, checked
from texseg.storage.readers import Location

MARK = "Zq"  # in no host or path here
signs = st.lists(st.sampled_from([*"@:/?#=&%+. ", "7", "80", "abc", ""]), max_size=4).map("".join)
passwords = st.tuples(signs, signs, signs).map(MARK.join)
users = st.sampled_from(["me", "KEY", "me@lab.test", "first.last", ""])
schemes = st.sampled_from(["http", "https", "s3", "az", "ftp"])
hosts = st.sampled_from(["host", "bucket/a.tif", "lab.test/deep/er/", "host/img@2x.png"])


@settings(max_examples=600)
@given(schemes, users, passwords, hosts)
@example("http", "me@lab.test", MARK, "host/")
@example("http", "me", f"p@{MARK}", "host")
@example("http", "me", f"{MARK}=", "host")
@example("s3", "KEY", f"7/{MARK}", "bucket")
def test_no_part_of_a_password_is_shown(scheme, user, password, host):
    url = f"{scheme}://{user}:{password}@{host}"
    try:
        place = Place.of(url)
    except TexsegError as refusal:
        assert MARK not in str(refusal) and set(password) & set("/?") | set("@") & set(host)
        return
    assert place == f"{scheme}://{host.rstrip('/')}" and place.login == f"{user}:{password}"
    chosen = checked(RunSettings, {"truth": url})
    assert MARK not in repr(Location.parse(url)) + repr(chosen) + chosen.model_dump_json()
    assert Location.parse(pickle.loads(pickle.dumps(chosen)).truth) == Location.parse(url)


@given(schemes, users, passwords)
def test_an_encoded_login_is_never_refused(scheme, user, password):
    login = f"{quote(user, '')}:{quote(password, '')}"
    assert Place.of(f"{scheme}://{login}@host/a.tif").login == login


@pytest.mark.parametrize(
    "url",
    [
        "abfss://scans@account.dfs.core.windows.net/a.tif",
        "s3://bucket/me@lab.test/a.tif",
        "https://host/me@lab.test/a.tif",
        "http://127.0.0.1:8000/v@2/a.tif",
        "http://[::1]:8000/a.tif",
    ],
)
def test_an_at_sign_is_not_always_a_login(url):
    assert (Place.of(url), Place.of(url).login) == (url, "")


@pytest.mark.parametrize(
    "value",
    [f"http://me:p@ss/{MARK}@host/a", f"s3://KEY:{MARK}/bucket", Path(f"s3://KEY:{MARK}@bucket")],
)
@pytest.mark.parametrize("option", ["mask", "no_such_option", "seed"])
def test_a_refusal_does_not_quote_the_url(option, value):
    with pytest.raises(TexsegError) as refusal:
        checked(RunSettings, {option: value})
    assert MARK not in str(refusal.value)
