"""Web servers and S3, played by a server on loopback that sees each request."""

from base64 import b64encode
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import pytest

import texseg
from texseg.errors import TexsegError
from texseg.read_settings import ReadSettings
from texseg.tasks.discover import discover

HMT = {"method": "hmt", "workers": 0}


@pytest.fixture
def png(archive):
    return (archive / "a.png").read_bytes()


@pytest.fixture
def s3(web, monkeypatch):
    """Serves `objects` as any bucket, unless `refuse(headers)` answers. Gives the headers seen."""

    def start(objects, refuse=lambda headers: None):
        seen = []

        def answer(request):
            seen.append(request.headers)
            url = urlsplit(request.path)
            key, query = unquote(url.path[1:].partition("/")[2]), parse_qs(url.query)
            if refusal := refuse(request.headers):
                return refusal
            return listing(objects, query) if query else objects.get(key, (404, b""))

        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{web(answer)}")
        return seen

    return start


def listing(objects, query):
    prefix, parts = query.get("prefix", [""])[0], set()
    for key in (key for key in objects if key.startswith(prefix)):
        folder, slash, _ = key.removeprefix(prefix).partition("/")
        parts.add(
            f"<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"
            if slash and "delimiter" in query
            else f"<Contents><Key>{key}</Key><Size>{len(objects[key])}</Size>"
            "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
        )
    return f"<ListBucketResult>{''.join(sorted(parts))}</ListBucketResult>".encode()


def names(url):
    return [file.name for file in discover([url], ReadSettings()).files]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_signed_address_is_fetched_letter_for_letter_and_only_by_get(
    web, geotiff, noise, read, ranges
):
    pixels, path = noise(1, 40, 40), "/a%2Bb//c%20d.tif?sig=a%2Fb+c"
    content = geotiff("a.tif", pixels).read_bytes()
    host = web(lambda r: content if (r.command, r.path) == ("GET", path) else (403, b""), ranges)
    np.testing.assert_array_equal(read(f"http://{host}{path}")[0], pixels)
    with pytest.raises(TexsegError, match="permission denied"):
        read(f"http://{host}{path}x")


def test_addresses_that_differ_in_their_query_are_two_images(web, archive, store):
    host = web(lambda request: (archive / f"{request.path[12]}.png").read_bytes(), ranges=False)
    urls = [f"http://{host}/get.png?id={name}" for name in "ab"]
    assert texseg.segment_archive(urls, store, **HMT).done == 2
    for name, source in zip(texseg.open_catalog(store).index, "ab", strict=True):
        expected = texseg.open_image(archive / f"{source}.png").image
        assert np.array_equal(texseg.open_result(store, name).image, expected)
    signed = [f"{url}&token=new" for url in reversed(urls)]
    assert texseg.segment_archive(signed, store).skipped == {"up to date": 2}


def test_two_files_that_only_a_signature_tells_apart_are_not_merged(web, archive):
    host = web(lambda request: (archive / f"{request.path[-1]}.png").read_bytes())
    with pytest.raises(TexsegError, match="differ only in their credentials"):
        discover([f"http://{host}/get.png?token={name}" for name in "ab"], ReadSettings())


@pytest.mark.parametrize(
    "login", ["me@lab.test:SECRET", "me:p@SECRET", "me:SECRET=", "me:a/SECRET"]
)
def test_a_login_reaches_the_server_and_nothing_else(login, web, png, cli, store, contents, capfd):
    wanted, served = f"Basic {b64encode(login.encode()).decode()}", []

    def answer(request):
        """It quotes all that it was sent. The second file fails once it has been found."""
        served.append(request.path)
        is_due = "bad" in request.path and served.count(request.path) > 3
        if request.headers["Authorization"] != wanted or is_due:
            return 400, f"{login} {request.path} {request.headers}".encode()
        return png

    host = web(answer)
    urls = [f"http://{login}@{host}/{name}.png?other=SECRET" for name in ("good", "bad")]
    status, output = cli("segment", *urls, "-o", store, "--method", "hmt", "--workers", 0)
    assert status == 1 and "1 done, 1 failed" in output and "answered 400" in output
    output += cli("report", store)[1] + cli("status", store, "--verbose")[1]
    everything = b"".join([(output + str(capfd.readouterr())).encode(), *contents(store).values()])
    assert b"SECRET" not in everything and wanted[6:].encode() not in everything


def test_keys_from_a_url_go_without_the_environments_token(s3, png, monkeypatch):
    for name, value in {
        "ACCESS_KEY_ID": "ENV",
        "SECRET_ACCESS_KEY": "x",
        "SESSION_TOKEN": "t",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    seen = s3({"in/a.png": png})
    for url, key, token in (
        ("s3://URL:7/y@bucket/in", "URL", None),
        ("s3://bucket/in", "ENV", "t"),
    ):
        seen.clear()
        assert names(url) == ["a.png"]
        assert all(f"Credential={key}/" in each["Authorization"] for each in seen)
        assert {each["x-amz-security-token"] for each in seen} == {token}


def test_profiles_give_keys_and_regions(s3, png, tmp_path, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):  # they come before a profile
        monkeypatch.delenv(name, raising=False)
    keys = "[{0}]\naws_access_key_id={0}\naws_secret_access_key=x\n"
    (tmp_path / "credentials").write_text(keys.format("default") + keys.format("lab"))
    (tmp_path / "config").write_text("[profile lab]\nregion=eu-north-1\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    seen = s3({"in/a.png": png})

    def signer(url):
        assert names(url) == ["a.png"]
        return seen[-1]["Authorization"].partition("=")[2].split("/")[:3:2]

    assert signer("s3://bucket/in") == ["default", "us-east-1"]
    assert signer("s3://bucket/in?profile=lab") == ["lab", "eu-north-1"]
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert signer("s3://bucket/in?region=us-west-2") == ["lab", "us-west-2"]
    with pytest.raises(TexsegError, match="absent"):
        names("s3://bucket/in?profile=absent")


@pytest.mark.parametrize("has_keys", [True, False])
def test_a_public_bucket_is_read_whatever_keys_we_have(s3, png, store, monkeypatch, has_keys):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY") * has_keys:
        monkeypatch.setenv(name, "of-another-server")
    s3({"in/a.png": png}, lambda headers: headers["Authorization"] and (403, b""))
    assert texseg.segment_archive("s3://open/in", store, **HMT).done == 1


@pytest.mark.parametrize(
    "refusal", [(301, b""), (400, b"<Error><Code>AuthorizationHeaderMalformed</Code></Error>")]
)
def test_a_wrong_region_names_the_variable(s3, refusal, archive, store):
    s3({}, lambda _: refusal)
    for places in (("s3://a:b@bucket/in", store), (archive, "s3://a:b@bucket/out")):
        with pytest.raises(TexsegError, match="AWS_REGION"):
            texseg.segment_archive(*places)


def test_a_key_with_two_slashes_fails_alone(s3, png, store):
    s3(dict.fromkeys(["in/a.png", "in//b.png", "in/sub/c.png", "in/sub//d/e.png"], png))
    summary = texseg.segment_archive("s3://a:b@bucket/in", store, **HMT)
    assert summary.done == 2 and set(summary.failed) == {"/b.png", "sub//d/e.png"}
    assert "rename it" in summary.failed["/b.png"]


def test_a_login_does_not_follow_a_redirect_to_another_server(web, png):
    seen = []
    other = web(lambda request: seen.append(request.headers) or png)
    first = web(lambda request: (302, b"", {"Location": f"http://{other}/a.png"}))
    assert names(f"http://me:SECRET@{first}/a.png") == ["a.png"]
    assert seen and not any("Authorization" in each for each in seen)
