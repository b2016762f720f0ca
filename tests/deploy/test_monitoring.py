"""The alerts on made-up histories, and every query on a real Prometheus that scrapes the real service."""

import json
import re
import subprocess
from string import Template

import yaml
from prometheus_client.parser import text_string_to_metric_families

from dmsg.starter import SAMPLE_CATALOG
from dmsg_catalog.store.versions import Store
from loadtest import traffic
from loadtest.server import running
from tests.catalog.toys import shop, toy_space
from tests.deploy.chart import CHART, ROOT, render
from tests.programs import program
from tests.servers import eventually, free_port, serve

ALERTS = CHART / "monitoring" / "alerts.yaml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((CHART / "monitoring" / "dashboard.json").read_text())
MANUAL = (ROOT / "docs" / "operations.md").read_text()

# Two replicas' series, a sample a minute, in promtool's notation. `0+60x70` is 0, 60, 120 and so on.
HEALTHY = {
    "up": "1x70",
    "process_start_time_seconds": "5x50 9x20",  # one restart
    'dmsg_requests_total,route="/slate",status="200"': "0+6000x70",
    'dmsg_requests_total,route="/slate",status="422"': "0+600x70",
    'dmsg_requests_total,route="/slate",status="500"': "0+6x70",
    'dmsg_requests_total,route="/readyz",status="503"': "0+600x70",
    'dmsg_refusals_total,reason="overloaded"': "0+6x70",
    'dmsg_refusals_total,reason="client_left"': "0+600x70",
    'dmsg_request_duration_seconds_bucket,le="0.15"': "0+5970x70",
    'dmsg_request_duration_seconds_bucket,le="1.0"': "0+6000x70",
    'dmsg_request_duration_seconds_bucket,le="+Inf"': "0+6000x70",
    "dmsg_samplers": "4x70",
    "dmsg_samplers_healthy": "4x70",
    "dmsg_store_up": "1x68 0 0",  # a short outage
    "dmsg_catalog_stale": "0x70",
    "dmsg_records_failing": "0x69 1",  # one failed write
    "dmsg_records_dropped_total": "3x70",
    'dmsg_catalog_info,version="a"': "1x70",
    'dmsg_catalog_swaps_total,result="ok"': "0x70",
    'dmsg_model_info,version="a",provider="CUDA"': "1x70",
}
OTHER_CATALOG = {'dmsg_catalog_info,version="a"': "_", 'dmsg_catalog_info,version="b"': "1x70"}
EDITED = {'dmsg_catalog_swaps_total,result="ok"': "0+9x70"}

# The alerts that should fire at the end, then what differs on the first replica, and on the second.
HISTORIES = [
    ([], {}, {}),
    ([], EDITED | OTHER_CATALOG, EDITED),
    (["DmsgDown"], {"up": "1x65 0x5"}, {"up": "1x65 stale"}),
    (["DmsgReplicaDown"], {"up": "0x70"}, {}),
    (["DmsgErrors"], {'dmsg_requests_total,route="/slate",status="503"': "0+300x70"}, {}),
    (["DmsgOverloaded"], {'dmsg_refusals_total,reason="overloaded"': "0+300x70"}, {}),
    (["DmsgSlow"], {'dmsg_request_duration_seconds_bucket,le="0.15"': "0+5800x70"}, {}),
    (["DmsgRestarting"], {"process_start_time_seconds": "5x60 6 7 8x8"}, {}),
    (["DmsgSamplerStuck"], {"dmsg_samplers_healthy": "3x70"}, {}),
    (["DmsgStoreDown"], {"dmsg_store_up": "1x60 0x10"}, {}),
    (["DmsgCatalogRefused"], {"dmsg_catalog_stale": "0x60 1x10"}, {}),
    (["DmsgRecordsFailing"], {"dmsg_records_failing": "0x60 1x10"}, {}),
    (["DmsgRecordsFailing"], {"dmsg_records_dropped_total": "0+9x70"}, {}),
    (["DmsgCatalogsDiffer"], OTHER_CATALOG, EDITED),
    (["DmsgModelsDiffer"], {'dmsg_model_info,version="a",provider="CPU"': "1x70"}, {}),
]


def test_each_rendered_alert_fires_on_its_fault_alone(tmp_path):
    assert {alert for firing, *_ in HISTORIES for alert in firing} == set(RULES)
    objects = render({"monitoring": {"alerts": True}})
    job = objects["Service"]["metadata"]["name"]

    def series(changes, namespace, instance):
        for key, values in (HEALTHY | changes).items():
            name, _, labels = key.partition(",")
            where = f'job="{job}",namespace="{namespace}",instance="{instance}"'
            yield {"series": f"{name}{{{where},{labels}}}", "values": values}

    # A release of the same name in another namespace, which is on another catalog, must not count.
    tests = [
        {
            "name": f"{firing}",
            "interval": "1m",
            "input_series": [
                *series(first, "web", "one"),
                *series(second, "web", "two"),
                *series(OTHER_CATALOG, "staging", "one"),
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing", namespace="web"})',
                    "eval_time": "70m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in firing],
                }
            ],
        }
        for firing, first, second in HISTORIES
    ]
    (tmp_path / "rules.yaml").write_text(yaml.dump(objects["PrometheusRule"]["spec"]))
    (tmp_path / "tests.yaml").write_text(yaml.dump({"rule_files": ["rules.yaml"], "tests": tests}))
    subprocess.run([program("promtool"), "test", "rules", tmp_path / "tests.yaml"], check=True)


def prometheus(folder, target):
    job = {"job_name": "dmsg", "static_configs": [{"targets": [target.removeprefix("http://")]}]}
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [job],
    }
    (folder / "prometheus.yaml").write_text(yaml.dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        program("prometheus"),
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/series",
        f"--web.listen-address={address}",
    ]
    return running(command, f"http://{address}", ready="/-/ready")


def test_a_real_prometheus_answers_every_query_and_sees_real_faults(tmp_path):
    store, port = tmp_path / "store", free_port()
    with prometheus(tmp_path, f"http://127.0.0.1:{port}") as watcher:

        def query(expression):
            reply = watcher.http.get("/api/v1/query", params={"query": expression}).json()
            assert reply["status"] == "success", (expression, reply)
            return [sample["value"][1] for sample in reply["data"]["result"]]

        def raised():
            return {
                each["labels"]["alertname"]
                for each in watcher.http.get("/api/v1/alerts").json()["data"]["alerts"]
            }

        with serve("--store", store, "--catalog", SAMPLE_CATALOG, "--max-queue", "1", port=port) as server:
            eventually(lambda: query("up == 1"))
            assert traffic.send(server.url, traffic.bodies(), seconds=1, connections=1).statuses().keys() == {
                200
            }
            eventually(lambda: not raised() - {"DmsgSlow"})  # which a busy machine may earn

            variables = {"job": "dmsg", "namespace": ".*", "__rate_interval": "1m"}
            for panel in DASHBOARD["panels"]:
                for target in panel["targets"]:
                    values = query(Template(target["expr"]).substitute(variables))
                    assert values and "NaN" not in values, target["expr"]
            # An alert whose selector matches nothing would stay silent for ever.
            for rule in RULES.values():
                for selector in re.findall(r"\w+\{.*?\}", rule["expr"]):
                    assert query(selector), selector
            families = text_string_to_metric_families(server.http.get("/metrics").text)
            names = {family.name for family in families if re.fullmatch("dmsg_.*(?<!_created)", family.name)}
            assert {name for name in names if f"`{name}" not in MANUAL} == set()

            assert 429 in traffic.send(server.url, traffic.bodies(), seconds=1, connections=64).statuses()
            eventually(lambda: "DmsgOverloaded" in raised())
            files = set(store.rglob("*"))
            damaged = Store(store).build(shop(3), toy_space(), activate=False).version
            for file in set(store.rglob("*.arrow")) - files:
                file.write_bytes(b"")
            Store(store).activate(damaged, verify=False)
            eventually(lambda: "DmsgCatalogRefused" in raised())
            store.rename(tmp_path / "gone")
            eventually(lambda: "DmsgStoreDown" in raised())
        eventually(lambda: raised() >= {"DmsgDown", "DmsgReplicaDown"})


def test_the_manual_covers_each_alert():
    assert set(re.findall(r"`(Dmsg[A-Z]\w+)`", MANUAL)) == set(RULES)
