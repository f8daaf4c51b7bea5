import json

from texseg.flows.parameters import SECRETS, hide, reveal
from texseg.settings import RunSettings


def test_a_scheduled_run_gets_the_secrets_that_prefect_does_not(monkeypatch):
    manager = {"cluster": "some.Cluster", "workers": 2, "cluster_option": ("auth=hush",)}
    settings = RunSettings(truth="s3://me:hush@bucket/truth", classes="2-4", **manager)
    call = ["s3://me:hush@bucket/in"], "s3://you:hush@bucket/out", settings
    parameters, secrets = hide(*call)
    assert "hush" not in json.dumps(parameters)
    monkeypatch.setenv(SECRETS, json.dumps(secrets))
    revealed = reveal(
        parameters["inputs"], parameters["store"], RunSettings(**parameters["settings"])
    )
    assert revealed == call and revealed[2].model_fields_set == settings.model_fields_set


def test_paths_do_not_depend_on_the_folder_that_a_run_starts_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters, _ = hide(["in/*.tif"], "out", RunSettings(mask="mask.png"))
    here = tmp_path.as_posix()
    assert parameters == {
        "inputs": [f"{here}/in/*.tif"],
        "store": f"{here}/out",
        "settings": {"mask": f"{here}/mask.png"},
    }
