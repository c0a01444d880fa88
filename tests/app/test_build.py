from app.phones import host
from click.testing import CliRunner

from fundus_edge.app.runtime import PACKAGES
from fundus_edge.cli import main


def build(*options):
    done = CliRunner().invoke(main, ["app", *map(str, options)])
    assert done.exit_code == 1
    return done.output


def test_the_site_is_under_30_mb(hosted):
    assert sum(path.stat().st_size for path in hosted.rglob("*")) < 30e6


def test_an_earlier_site_is_not_replaced_unasked(hosted):
    assert "--overwrite" in build("--out", hosted / "clinic")


def test_a_package_that_is_not_the_published_one_is_refused(tmp_path):
    options = "--out", tmp_path / "site", "--packages", tmp_path
    assert "is missing. Run `npm pack @litertjs/core@" in build(*options)
    (tmp_path / PACKAGES[0].tarball).write_bytes(b"something else")
    assert "SHA-512 differs" in build(*options)
    assert not (tmp_path / "site").exists()


def test_the_users_registry_is_asked_and_its_refusal_explained(tmp_path, monkeypatch):
    with host(tmp_path) as registry:
        for name, value in {
            "registry": registry.url,
            "cache": tmp_path / "cache",
            "noproxy": "127.0.0.1",
        }.items():
            monkeypatch.delenv(f"NPM_CONFIG_{name.upper()}", raising=False)
            monkeypatch.setenv(f"npm_config_{name}", str(value))
        assert "npm could not fetch" in build("--out", tmp_path / "site")
    assert "litertjs" in registry.asked[0]


def test_without_npm_it_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "--packages" in build("--out", tmp_path / "site")
