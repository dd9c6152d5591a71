"""No container engine is needed: these check that the files agree with the code and with each other."""

import json
import pkgutil
import re
import subprocess
import sys
import tomllib

import pytest
import yaml

from testbed.server import ROOT, eventually, running_server
from tts_server.api.health import router
from tts_server.api.server import LINGER
from tts_server.cluster import build, proxy_middleware
from tts_server.config.settings import Settings, load_settings
from tts_server.speech.supervisor import ABORT_TIMEOUT

DEPLOY = ROOT / "deploy"
IMAGES = ["cpu", "gpu"]
MIDDLEWARE_VARIABLE = "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH"


def documents(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text()))


def instructions(image, keyword):
    text = (DEPLOY / f"Dockerfile.{image}").read_text().replace("\\\n", "")
    return re.findall(rf"^{keyword} (.*)", text, re.MULTILINE)


def variables(image):
    return dict(pair.split("=") for line in instructions(image, "ENV") for pair in line.split())


def time_to_stop(command):
    settings = load_settings(ROOT / command[command.index("--config") + 1])
    return settings.drain_timeout + LINGER + ABORT_TIMEOUT


def serve_configs():
    return [documents("ray/serve.yaml")[0], yaml.safe_load(documents("ray/kuberay.yaml")[0]["spec"]["serveConfigV2"])]


@pytest.mark.parametrize("image", IMAGES)
def test_an_image_is_built_from_files_and_extras_that_exist(image):
    sent = set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert {source for line in instructions(image, "COPY") for source in line.split()[:-1]} == sent
    assert all((ROOT / source).exists() for source in sent)
    [extras] = instructions(image, "ARG")
    offered = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(extras.removeprefix("EXTRAS=").split(",")) <= set(offered)


@pytest.mark.parametrize(("extras", "compiles"), [("books,speech-api", False), ("books,orpheus", True)])
def test_the_cpu_image_gets_a_compiler_with_the_codec(extras, compiles):
    [step] = [line for line in instructions("cpu", "RUN") if "apt-get" in line]
    dry_run = re.sub(r"\b(apt-get|rm) ", r"echo \1 ", step)
    output = subprocess.check_output(["/bin/sh", "-c", dry_run], env={"EXTRAS": extras}, text=True)
    assert ("gcc" in output.split()) == compiles


@pytest.mark.parametrize("image", IMAGES)
def test_an_image_is_not_root_and_keeps_models_and_jobs_on_volumes(image):
    ours = {name[4:].lower(): value for name, value in variables(image).items() if name.startswith("TTS_")}
    settings = Settings(**ours)
    assert int(instructions(image, "USER")[-1].partition(":")[0]) > 0
    assert json.loads(*instructions(image, "VOLUME")) == [variables(image)["HOME"], str(settings.data_dir)]
    assert (settings.host, [str(settings.port)]) == ("0.0.0.0", instructions(image, "EXPOSE"))


@pytest.mark.slow
def test_the_images_health_check_passes_only_once_the_server_is_ready(tone_server):
    [check] = {instructions(image, "HEALTHCHECK")[0].partition("CMD ")[2] for image in IMAGES}

    def exit_code(server):
        command = [sys.executable, *json.loads(check)[1:]]
        return subprocess.run(command, env={"TTS_PORT": str(server.port)}, capture_output=True).returncode

    with running_server(tone={"load_seconds": 600}, ready=False) as loading:
        eventually(lambda: loading.status("/health") == 200, 60)
        assert (exit_code(loading), exit_code(tone_server)) == (1, 0)


@pytest.mark.parametrize("image", IMAGES)
def test_compose_builds_the_image_and_waits_for_the_drain(image):
    service = documents("compose.yaml")[0]["services"][image]
    assert (DEPLOY / service["build"]["context"] / service["build"]["dockerfile"]).samefile(
        DEPLOY / f"Dockerfile.{image}"
    )
    assert int(service["stop_grace_period"].removesuffix("s")) > time_to_stop(service["command"])
    assert service["ports"] == [f"127.0.0.1:8000:{variables(image)['TTS_PORT']}"]


def test_kubernetes_probes_real_routes_and_waits_for_the_drain():
    pod = documents("kubernetes.yaml")[0]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    paths = [container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "readiness", "liveness")]
    assert paths == ["/ready", "/ready", "/health"]
    assert set(paths) <= {route.path for route in router.routes}
    assert container["ports"] == [{"name": "http", "containerPort": int(variables("gpu")["TTS_PORT"])}]
    sleep = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    assert pod["terminationGracePeriodSeconds"] > sleep + time_to_stop(container["args"])
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    assert mounts == {"/dev/shm", *json.loads(*instructions("gpu", "VOLUME"))}


@pytest.mark.parametrize("config", serve_configs(), ids=["serve", "kuberay"])
def test_a_serve_config_names_our_functions_and_valid_settings(config):
    [application] = config["applications"]
    middleware = config["controller_options"]["runtime_env"]["env_vars"][MIDDLEWARE_VARIABLE]
    assert pkgutil.resolve_name(application["import_path"]) is build
    assert pkgutil.resolve_name(middleware) is proxy_middleware
    args = dict(application["args"])
    file = args.pop("config", None)
    [folder] = instructions("gpu", "WORKDIR")
    assert load_settings(file and file.replace(folder, str(ROOT), 1), **args).engine == "vllm"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pydantic.warnings.PydanticDeprecatedSince20:ray")
@pytest.mark.parametrize("config", serve_configs(), ids=["serve", "kuberay"])
def test_a_serve_config_passes_rays_own_schema(config):
    from ray.serve.schema import ServeDeploySchema

    [application] = ServeDeploySchema.model_validate(config).applications
    assert [deployment.name for deployment in application.deployments] == [build({})._bound_deployment.name]
