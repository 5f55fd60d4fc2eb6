import json
import os
import pkgutil
from copy import deepcopy
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.deployment.files import format_label, generate_secrets, list_containers, load_manifests

TEXT = {"type": "string"}
NUMBER = {"type": "integer"}


def build_object_schema(**fields):
    return {"type": "object", "properties": fields}


def forbid_unknown_fields(schema):
    """Return a copy that rejects unknown fields, which the API server would silently drop."""
    if isinstance(schema, list):
        return list(map(forbid_unknown_fields, schema))
    if not isinstance(schema, dict):
        return schema
    copy = {key: forbid_unknown_fields(value) for key, value in schema.items()}
    if copy.get("type") == "object" and "properties" in copy:
        copy.setdefault("additionalProperties", False)
    return copy


def get_subschema(schema, path):
    for name in path.split("."):
        schema = schema.get("items", schema)["properties"][name]
    return schema


@pytest.fixture(scope="module")
def find_schema_errors():
    """KubeRay's schemas embed Kubernetes' own for pods, services, claims and ingress rules."""
    if "AMR_SCHEMAS" not in os.environ:
        pytest.skip("set AMR_SCHEMAS to the directory of KubeRay's schemas")
    cluster, job = (
        json.loads(Path(os.environ["AMR_SCHEMAS"], f"kuberay-{name}.json").read_text())
        for name in ("rayclusters", "rayjobs")
    )
    pod = get_subschema(cluster, "spec.headGroupSpec.template")
    claims = {"type": "array", "items": get_subschema(pod, "spec.volumes.ephemeral.volumeClaimTemplate")}
    ingress = get_subschema(cluster, "spec.networkPolicy.head.ingressRules")
    selector = get_subschema(ingress, "from.podSelector")
    specs = {
        ("ray.io/v1", "RayCluster"): get_subschema(cluster, "spec"),
        ("ray.io/v1", "RayJob"): get_subschema(job, "spec"),
        ("ray.io/v1", "RayService"): build_object_schema(
            serveConfigV2=TEXT, rayClusterConfig=get_subschema(cluster, "spec")
        ),
        ("v1", "Service"): get_subschema(cluster, "spec.headGroupSpec.headService.spec"),
        ("apps/v1", "Deployment"): build_object_schema(replicas=NUMBER, selector=selector, template=pod),
        ("apps/v1", "StatefulSet"): build_object_schema(
            serviceName=TEXT, selector=selector, template=pod, volumeClaimTemplates=claims
        ),
        ("networking.k8s.io/v1", "NetworkPolicy"): build_object_schema(podSelector=selector, ingress=ingress),
    }
    schemas = {
        kind: forbid_unknown_fields(
            build_object_schema(
                apiVersion=TEXT, kind=TEXT, metadata=get_subschema(pod, "metadata"), spec=spec
            )
        )
        for kind, spec in specs.items()
    }

    def find_errors(manifest):
        validator = Draft7Validator(schemas[manifest["apiVersion"], manifest["kind"]])
        return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(manifest)]

    return find_errors


@pytest.mark.parametrize("manifest", load_manifests(), ids=format_label)
def test_manifest_matches_its_schema(find_schema_errors, manifest):
    assert find_schema_errors(manifest) == []


@pytest.mark.parametrize(
    ("kind", "get_parent", "field"),
    [
        ("RayJob", lambda item: item["spec"], "entrypoint"),
        ("RayCluster", lambda item: item["spec"]["authOptions"], "mode"),
        ("RayCluster", lambda item: list_containers(item)[-1], "envFrom"),
        ("StatefulSet", lambda item: list_containers(item)[0]["env"][-1], "valueFrom"),
        ("Service", lambda item: item["metadata"], "name"),
    ],
)
def test_misspelt_field_is_rejected(find_schema_errors, kind, get_parent, field):
    manifest = deepcopy(load_manifests(kind)[0])
    get_parent(manifest)[f"{field}s"] = get_parent(manifest).pop(field)
    [error] = find_schema_errors(manifest)
    assert f"'{field}s' was unexpected" in error


@pytest.mark.parametrize("cluster", load_manifests("RayCluster"), ids=format_label)
def test_a_cluster_needs_a_token_and_opens_only_the_jobs_api(cluster):
    assert cluster["spec"]["authOptions"] == {"mode": "token"}
    cluster_selector = {"matchLabels": {"ray.io/cluster": cluster["metadata"]["name"]}}
    [policy] = [
        item["spec"]
        for item in load_manifests("NetworkPolicy")
        if item["spec"]["podSelector"] == cluster_selector
    ]
    assert policy["ingress"] == [{"from": [{"podSelector": cluster_selector}]}, {"ports": [{"port": 8265}]}]


@pytest.mark.parametrize("cluster", load_manifests("RayCluster"), ids=format_label)
def test_every_ray_pod_gets_the_clients_settings(cluster, tmp_path):
    for container in list_containers(cluster):
        assert container["envFrom"] == [{"secretRef": {"name": "hcl-amr-client"}}]
    expected = {"MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_PASSWORD", "AWS_SECRET_ACCESS_KEY", "AMR_CORPORA"}
    assert expected <= generate_secrets(tmp_path)[1].keys()


@pytest.mark.parametrize("job", load_manifests("RayJob"), ids=format_label)
def test_a_job_names_a_cluster(job):
    names = [item["metadata"]["name"] for item in load_manifests("RayCluster")]
    assert job["spec"]["clusterSelector"]["ray.io/cluster"] in names


@pytest.mark.parametrize("server", load_manifests("Deployment", "StatefulSet"), ids=format_label)
def test_a_server_takes_its_secrets_from_the_secret(server, tmp_path):
    secrets, _ = generate_secrets(tmp_path)
    for variable in list_containers(server)[0]["env"]:
        if "PASSWORD" in variable["name"] or "KEY" in variable["name"]:
            assert variable["valueFrom"]["secretKeyRef"]["key"] in secrets


@pytest.mark.parametrize("service", load_manifests("Service"), ids=format_label)
def test_a_service_finds_its_pod_and_stays_inside_the_cluster(service):
    pods = [
        item["spec"]["template"]["metadata"]["labels"] for item in load_manifests("Deployment", "StatefulSet")
    ]
    assert service["spec"]["selector"] in pods
    assert service["spec"].get("type", "ClusterIP") == "ClusterIP"


@pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecatedSince20")
def test_the_serve_config_builds_an_application_that_requires_a_token():
    from ray.serve._private.api import call_user_app_builder_with_args_if_necessary as build_with_arguments
    from ray.serve.schema import ServeDeploySchema

    [service] = load_manifests("RayService")
    [config] = ServeDeploySchema(**yaml.safe_load(service["spec"]["serveConfigV2"])).applications
    application = build_with_arguments(pkgutil.resolve_name(config.import_path), config.args)
    assert application._bound_deployment.init_args[1].requires_token
