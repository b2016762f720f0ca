"""PUT /model, and experiments."""

import hashlib
import json
import shutil
import threading
import weakref
from pathlib import Path

import pytest

import dmsg
from dmsg.inference.package.manifest import ARRAYS, MANIFEST, read_manifest
from dmsg_catalog.store.keys import SpaceView
from dmsg_service.deployments.live import Live
from dmsg_service.deployments.source import Origin
from dmsg_service.metrics import Metrics
from tests.servers import error_of, eventually

OTHER = Path(__file__).parents[1] / "released" / "0.1" / "model"  # of another item space than the starter
VERSION = read_manifest(OTHER).version


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(OTHER, tmp_path / "package")


@pytest.fixture
def small(start, add_version):
    """A service on a catalog that is quick to embed."""
    local = start()
    version = local.store.activate(add_version(local.store, "a")).version
    eventually(lambda: local.service.live.current.catalog.version == version)
    return local


def experiment(**second):
    return {"name": "spring", "arms": [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5, **second}]}


def test_a_model_is_swapped_while_edits_go_on_and_is_freed_afterwards(small, model, package, monkeypatch):
    embedding, edited, embed = threading.Event(), threading.Event(), SpaceView._embed

    def held(*args, **options):
        embedding.set()
        assert edited.wait(60)
        return embed(*args, **options)

    monkeypatch.setattr(SpaceView, "_embed", held)
    build = small.admin.put("/model?wait=0", json={"model": str(package)}).headers["location"]
    assert embedding.wait(60)
    edit = small.admin.patch("/catalog/items", json={"upsert": [{"id": "new", "title": "Tent"}]})
    assert small.slate().json()["model"] == model.version
    edited.set()
    eventually(lambda: small.admin.get(build).json()["state"] == "active", 60)
    slate = small.slate("tent", size=1).json()
    assert (slate["model"], slate["catalog"]) == (VERSION, edit.json()["version"])
    assert slate["items"][0]["id"] == "new"
    assert small.admin.get("/model").json()["copied_from"] == str(package)

    chosen = weakref.ref(small.service.live.current.model)
    assert small.admin.delete("/model").json()["model"] == small.slate().json()["model"] == model.version
    eventually(lambda: chosen() is None)


def test_an_upload_is_embedded_for_every_arm_before_it_is_served(small, monkeypatch):
    small.admin.put("/experiment?wait=60", json=experiment(model=str(OTHER))).raise_for_status()
    monkeypatch.setattr(SpaceView, "_embed", None)  # in the service; the worker has its own
    built = small.admin.put("/catalog?wait=60&force=true", content="id,title\n1,Tent\n").json()
    assert built["refused"] is None
    assert [arm.catalog.version for arm in small.service.live.current.arms] == [built["version"]] * 2


def test_replicas_and_restarts_follow_the_choice_without_the_original_package(small, package):
    replica = Live(Origin(store=small.store.location), Metrics())
    replica.start()
    try:
        (package / "notes.txt").write_text("not part of the package")
        small.admin.put("/model?wait=60", json={"model": str(package)}).raise_for_status()
        shutil.rmtree(package)
        eventually(lambda: replica.current.model.version == VERSION)
    finally:
        replica.stop()
    assert Live(Origin(store=small.store.location), Metrics()).current.model.version == VERSION
    assert dmsg.load(store=small.store.location).model.version == VERSION
    assert not list(Path(small.store.location).rglob("notes.txt"))


def test_a_bad_package_is_refused_and_changes_nothing(small, model, package):
    before = small.store.ledger()
    (package / ARRAYS).write_bytes(b"cut")
    for location, cause in [(package, "checksum"), (package / "absent", "not a model package")]:
        error = error_of(small.admin.put("/model", json={"model": str(location)}), 422, "invalid_model")
        assert cause in error["message"]
    error = error_of(
        small.admin.put("/experiment", json=experiment(model=str(package))), 422, "invalid_model"
    )
    assert error["field"] == "arms.1.model"
    assert (small.store.ledger(), small.slate().json()["model"]) == (before, model.version)


@pytest.mark.parametrize("name", ["../outside", "read me.txt"])
def test_a_manifest_cannot_name_a_file_that_the_store_could_not_list(small, package, name):
    (package / name).write_text("")
    manifest = json.loads((package / MANIFEST).read_text())
    manifest["files"][name] = hashlib.sha256().hexdigest()
    (package / MANIFEST).write_text(json.dumps(manifest))
    error_of(small.admin.put("/model?wait=60", json={"model": str(package)}), 422, "invalid_model")
    assert small.store.model() is None


def test_a_replica_that_cannot_load_the_stores_model_says_so_and_still_follows_edits(small, model):
    small.admin.put("/model?wait=60", json={"model": str(OTHER)}).raise_for_status()
    Path(small.store.model(), ARRAYS).write_bytes(b"cut")
    replica = Live(Origin(store=small.store.location), Metrics())
    info = replica.change(lambda store: store.edit([], ["a1"], model.space))
    assert (replica.current.model.version, info["items"]) == (model.version, 19)
    assert info["refused"]["version"] == VERSION
    assert small.store.location not in info["refused"]["reason"]


def test_arms_have_their_own_models_and_defaults_on_one_catalog(small, model):
    error_of(small.admin.get("/experiment"), 404, "not_found")
    body = experiment(model=str(OTHER), defaults={"size": 2})
    started = small.admin.put("/experiment?wait=60", json=body).raise_for_status().json()
    assert [arm["version"] for arm in started["arms"]] == [model.version, VERSION]
    assert small.admin.get("/experiment").json() == started
    version = small.admin.patch("/catalog/items", json={"remove": ["a1"]}).json()["version"]

    slates = {user: small.slate(user=user, fill=True).json() for user in "abcdefghij"}
    assert {(s["arm"], s["model"], len(s["items"]), s["catalog"]) for s in slates.values()} == {
        ("a", model.version, model.length, version),
        ("b", VERSION, 2, version),
    }
    restarted = Live(Origin(store=small.store.location), Metrics()).current
    assert [restarted.arm(user).name for user in slates] == [slate["arm"] for slate in slates.values()]
    in_a = sum(restarted.arm(f"user-{number}").name == "a" for number in range(10_000))
    assert in_a == pytest.approx(5_000, abs=150)

    assert [small.admin.delete("/experiment").json()["stopped"] for _ in range(2)] == ["spring", None]
    assert {small.slate(user=user).json()["model"] for user in slates} == {model.version}


@pytest.mark.parametrize(
    ("arm", "field"),
    [
        ({"share": 0.4}, "arms"),
        ({"name": "a"}, "arms"),
        ({"name": 'b"\n'}, "arms.1.name"),
        ({"defaults": {"size": 0}}, "arms.1.defaults"),
        ({"defaults": {"prompt": "tea"}}, "arms.1.defaults"),
        ({"defaults": {"filter": {"no such": 1}}}, "arms.1.defaults.filter"),
    ],
)
def test_a_bad_experiment_is_refused(shared, arm, field):
    error = error_of(shared.admin.put("/experiment", json=experiment(**arm)), 422, "invalid_request")
    assert error["field"].startswith(field)
    assert shared.store.ledger().lineup.experiment is None
