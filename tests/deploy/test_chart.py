import json

import pytest
import yaml
from kubernetes_validate import validate

from dmsg.cli.serve import command as serve_command
from tests.deploy.chart import CHART, helm, pod_of, render

L4 = yaml.safe_load((CHART / "values-l4.yaml").read_text())
MONITORED = {"serviceMonitor": True, "alerts": True, "dashboard": True, "labels": {"release": "metrics"}}
SECRETS = {"apiKey": {"secret": "keys"}, "adminToken": {"secret": "keys"}}
SETUPS = {
    "defaults": {},
    "l4": {
        **L4,
        "model": {"claim": "models", "path": "shop/3"},
        "store": {"claim": "catalogs"},
        "engineCache": {"claim": "engines"},
    },
    "front end": {
        "events": {"claim": "logs", "path": "shop"},
        "corsOrigins": ["https://shop.example", "http://localhost:3000"],
        "allowedHosts": ["*.shop.example"],
    },
    "s3": {
        **SECRETS,
        "image": {"tag": "7", "pullSecrets": ["registry"]},
        "model": {"url": "s3://shop/model"},
        "store": {"url": "s3://shop/catalog", "seedWithSample": True},
        "s3": {"endpoint": "http://s3.example", "region": "eu-west-1", "secret": "s3-keys"},
        "env": {"DMSG_MAX_UPLOAD_MB": 1_000_000, "DMSG_ACCESS_LOG": True},
        "autoscaling": {"enabled": True},
        "disruptionBudget": {"maxUnavailable": "25%"},
        "shutdown": {"preStopSeconds": 0},
        "monitoring": MONITORED,
    },
}


def environment(container):
    return {each["name"]: each.get("value") for each in container["env"]}


@pytest.mark.parametrize("setup", SETUPS)
def test_it_lints_and_fits_kubernetes_schemas(setup):
    linted = helm("lint", "--strict", CHART, values=SETUPS[setup])
    assert linted.returncode == 0, linted.stdout
    for each in render(SETUPS[setup], release="2027").values():  # a name that YAML would read as a number
        if not each["apiVersion"].startswith("monitoring.coreos.com"):  # the operator's own kinds
            for version in ("1.30", "1.37"):
                validate(each, version, strict=True)


@pytest.mark.parametrize("setup", SETUPS)
def test_the_pod_is_locked_down_and_its_parts_fit(setup):
    objects = render(SETUPS[setup])
    pod, container = pod_of(objects)
    assert pod["securityContext"]["runAsNonRoot"] and container["securityContext"]["readOnlyRootFilesystem"]
    assert pod["enableServiceLinks"] is False
    assert {mount["name"] for mount in container["volumeMounts"]} == {each["name"] for each in pod["volumes"]}
    assert "Secret" not in objects

    labels = objects["Deployment"]["spec"]["template"]["metadata"]["labels"].items()
    assert objects["Service"]["spec"]["selector"].items() <= labels
    assert objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"].items() <= labels

    env = environment(container)
    known = {option.envvar for option in serve_command.params} | {"DMSG_ENGINE_CACHE"}
    assert {name for name in env if name.startswith("DMSG_")} <= known
    assert int(env["DMSG_PORT"]) == container["ports"][0]["containerPort"]


def test_the_grace_period_covers_the_whole_shutdown():
    values = {"deadlineSeconds": 100, "shutdown": {"preStopSeconds": 20, "drainSeconds": 30}}
    pod, container = pod_of(render(values))
    assert container["lifecycle"]["preStop"] == {"sleep": {"seconds": 20}}
    assert environment(container).items() >= {"DMSG_DEADLINE": "100", "DMSG_DRAIN_DELAY": "30"}.items()
    assert pod["terminationGracePeriodSeconds"] >= 20 + 30 + 100 + 2


def test_l4_values_ask_for_a_card_and_keep_engines():
    pod, container = pod_of(render(SETUPS["l4"]))
    env = environment(container)
    assert container["image"].endswith("-gpu") and container["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert (env["DMSG_DEVICE"], env["DMSG_MODEL"]) == ("tensorrt", "/mnt/model/shop/3")
    writable = {mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")}
    assert writable == {"/tmp", env["DMSG_ENGINE_CACHE"]}
    claims = [volume["persistentVolumeClaim"] for volume in pod["volumes"][1:]]
    assert [claim["claimName"] for claim in claims if not claim["readOnly"]] == ["engines"]

    assert environment(pod_of(render(L4))[1])["DMSG_ENGINE_CACHE"].startswith("/tmp/")


def test_the_service_reads_the_front_ends_values_from_its_environment(monkeypatch):
    objects = render(SETUPS["front end"])
    pod, container = pod_of(objects)
    for name, value in environment(container).items():
        monkeypatch.setenv(name, value)
    options = serve_command.make_context("serve", []).params
    assert options["cors_origin"] == ("https://shop.example", "http://localhost:3000")
    assert {"*.shop.example", f"{objects['Service']['metadata']['name']}.web.svc"} <= set(
        options["allowed_host"]
    )
    assert options["events"] == "/mnt/events/shop"
    assert container["volumeMounts"][1] == {"name": "events", "mountPath": "/mnt/events", "readOnly": False}
    assert pod["volumes"][1]["persistentVolumeClaim"] == {"claimName": "logs", "readOnly": False}


@pytest.mark.parametrize(
    ("resources", "requested"),
    [
        ({}, "3Gi"),
        ({"requests": {"ephemeral-storage": "1Gi"}}, "1Gi"),
        ({"limits": {"ephemeral-storage": "2Gi"}}, "2Gi"),
    ],
)
def test_the_pod_requests_its_scratch_space(resources, requested):
    _, container = pod_of(render({"scratchSize": "3Gi", "resources": resources}))
    assert container["resources"]["requests"] == {"cpu": 2, "memory": "2Gi", "ephemeral-storage": requested}


def test_one_claim_may_hold_both_the_model_and_a_writable_store():
    pod, container = pod_of(render({**SECRETS, "model": {"claim": "all"}, "store": {"claim": "all"}}))
    assert [volume["persistentVolumeClaim"] for volume in pod["volumes"][1:]] == [
        {"claimName": "all", "readOnly": False}
    ]
    assert {mount["mountPath"]: mount["readOnly"] for mount in container["volumeMounts"][1:]} == {
        "/mnt/model": True,
        "/mnt/store": False,
    }


def test_s3_autoscaling_and_monitoring():
    objects = render(SETUPS["s3"])
    _, container = pod_of(objects)
    assert container["envFrom"] == [{"secretRef": {"name": "s3-keys"}}]
    expected = {
        "DMSG_MODEL": "s3://shop/model",
        "DMSG_STORE": "s3://shop/catalog",
        "AWS_ENDPOINT_URL": "http://s3.example",
        "DMSG_MAX_UPLOAD_MB": "1000000",
    }
    assert environment(container).items() >= expected.items()

    deployment, service = objects["Deployment"], objects["Service"]
    assert "replicas" not in deployment["spec"]  # or each upgrade would undo the autoscaler's work
    assert (
        objects["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    )

    monitor = objects["ServiceMonitor"]
    assert monitor["metadata"]["labels"]["release"] == "metrics"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    dashboard = (CHART / "monitoring" / "dashboard.json").read_text()
    assert json.loads(objects["ConfigMap"]["data"]["dmsg.json"]) == json.loads(dashboard)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"device": "auto"}, "device"),
        ({"apiKey": "hunter2"}, "apiKey"),
        ({"env": {"DMSG_API_KEY": "hunter2"}}, "env.DMSG_API_KEY cannot be set"),
        ({"env": {"DMSG_DEADLINE": 60}}, "env.DMSG_DEADLINE cannot be set"),
        ({"adminToken": {"secret": "keys"}}, "need store.url or store.claim"),
        ({"store": {"url": "s3://shop/catalog", "claim": "catalogs"}}, "not both"),
        ({"store": {"url": "/var/lib/dmsg"}}, "url"),
        ({"store": {"claim": "catalogs", "path": "../../tmp"}}, "path"),
        ({"model": {"path": "shop/3"}}, "set model.claim too"),
        ({"events": {"path": "shop"}}, "set events.claim too"),
        ({"corsOrigins": ["shop.example"]}, "corsOrigins"),
        ({"autoscaling": {"minReplicas": 20}}, "above autoscaling.maxReplicas"),
    ],
)
def test_a_mistake_is_refused_by_name(values, cause):
    done = helm("template", CHART, values=values)
    assert done.returncode != 0 and cause in done.stderr
