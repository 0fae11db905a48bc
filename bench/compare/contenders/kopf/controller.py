"""The benchmark's controller on kopf."""

import asyncio
import signal
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import kopf
from kubernetes_asyncio import client, config

WIDGETS = ("bench.example.com", "v1", "widgets")


@kopf.on.startup()
async def configure(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.persistence.finalizer = "bench.example.com/cleanup"
    # The CRD has no room for progress in the status.
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()
    settings.posting.enabled = False
    settings.execution.default_backoff = 5
    settings.queueing.worker_limit = 16
    # An idle worker keeps its place, by default for 5 s.
    settings.queueing.idle_timeout = 0.001

    await config.load_kube_config()
    memo.api = client.ApiClient()
    # Each object gets a shallow copy of the memo, so the count needs a box.
    memo.counts = {"reconciles": 0}
    # The driver asks for the count with SIGUSR2.
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGUSR2,
        lambda: Path("reconciles").write_text(str(memo.counts["reconciles"])),
    )


@kopf.on.cleanup()
async def disconnect(memo: kopf.Memo, **_: Any) -> None:
    await memo.api.close()


@kopf.on.create(*WIDGETS)
@kopf.on.update(*WIDGETS, field="spec")
async def reconcile(body: kopf.Body, patch: kopf.Patch, memo: kopf.Memo, **_: Any) -> None:
    memo.counts["reconciles"] += 1
    child = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": body.meta.name},
        "data": {"message": body.spec["message"]},
    }
    kopf.append_owner_reference(child)
    # The client takes _content_type, but its type stubs leave that out.
    await client.CoreV1Api(memo.api).patch_namespaced_config_map(  # type: ignore[call-arg]
        body.meta["name"],
        body.meta["namespace"],
        child,
        field_manager="widget",
        force=True,
        _content_type="application/apply-patch+yaml",
    )

    generation = body.meta["generation"]
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    since = (condition["lastTransitionTime"] for condition in body.status.get("conditions", []))
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Reconciled",
        "message": "",
        "observedGeneration": generation,
        "lastTransitionTime": next(since, now),
    }
    patch.status.update(
        configMap=body.meta.name, observedGeneration=generation, retryCount=0, conditions=[ready]
    )


@kopf.on.delete(*WIDGETS)
async def clean_up(**_: Any) -> None:
    """Has nothing to do, but makes kopf keep a finalizer."""
