"""Changing the model, and running an experiment."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic import BaseModel

from dmsg_catalog.space import Progress
from dmsg_catalog.store.ledger import ArmPlan
from dmsg_service.deployments import lineups
from dmsg_service.deployments.deployment import SEARCH, Deployment
from dmsg_service.errors import ApiError
from dmsg_service.http.admin import bodies
from dmsg_service.http.admin.access import admin_router
from dmsg_service.http.admin.builds import unless_done
from dmsg_service.http.guards import json_body
from dmsg_service.http.schemas import ADMIN_TOKEN, errors, json_request
from dmsg_service.settings import MB
from dmsg_service.state import Running, Service

Wait = Annotated[bodies.WaitOptions, Query()]
SLOW = {202: {"model": bodies.BuildInfo}, **errors(408, 409, 413, 422, 429, 503, 507)}

router = admin_router("models")


@router.get("/model", openapi_extra=ADMIN_TOKEN)
async def describe_model(service: Running) -> bodies.ModelInfo:
    """The model being served."""
    return _model(service.live.current)


@router.put(
    "/model",
    response_model=bodies.ModelInfo,
    responses=SLOW,
    openapi_extra={**ADMIN_TOKEN, **json_request(bodies.ModelChoice)},
)
async def replace_model(request: Request, service: Running, options: Wait) -> Any:
    """Load a package, embed the catalog for it and switch: 200 once it is served, or 202 to poll."""
    location = bodies.ModelChoice.model_validate_json(await json_body(request, MB)).model
    return await _slowly(request, options, partial(lineups.choose_model, service.live, location), _model)


@router.delete("/model", response_model=bodies.ModelInfo, responses=SLOW, openapi_extra=ADMIN_TOKEN)
async def restore_model(request: Request, service: Running, options: Wait) -> Any:
    """Go back to the model that the service was started with."""
    return await _slowly(request, options, partial(lineups.choose_model, service.live, None), _model)


@router.get("/experiment", responses=errors(404), openapi_extra=ADMIN_TOKEN)
async def describe_experiment(service: Running) -> bodies.ExperimentInfo:
    """The experiment that is running."""
    return _experiment(service.live.current)


@router.put(
    "/experiment",
    response_model=bodies.ExperimentInfo,
    responses=SLOW,
    openapi_extra={**ADMIN_TOKEN, **json_request(bodies.ExperimentBody)},
)
async def start_experiment(request: Request, service: Running, options: Wait) -> Any:
    """Split users among arms, in place of any running experiment: 200 once it runs, or 202 to poll."""
    body = bodies.ExperimentBody.model_validate_json(await json_body(request, MB))
    arms = []
    for arm in body.arms:
        search = arm.model == SEARCH
        arms.append((ArmPlan(arm.name, arm.share, None, search, arm.defaults), None if search else arm.model))
    change = partial(lineups.start_experiment, service.live, body.name, arms)
    return await _slowly(request, options, change, _experiment)


@router.delete("/experiment", responses=errors(409, 503, 507), openapi_extra=ADMIN_TOKEN)
async def stop_experiment(service: Running) -> bodies.StoppedExperiment:
    """Give everyone the model being served again."""
    name = service.live.current.experiment
    await asyncio.to_thread(lineups.stop_experiment, service.live)
    return bodies.StoppedExperiment(stopped=name)


async def _slowly(
    request: Request,
    options: bodies.WaitOptions,
    change: Callable[[Progress], None],
    describe: Callable[[Deployment], BaseModel],
) -> Any:
    service: Service = request.scope["service"]

    async def work(progress: Progress) -> dict[str, Any]:
        try:
            await asyncio.to_thread(change, progress)
        finally:
            service.live.tidy_soon()  # a package that was refused may have been loaded
        return describe(service.live.current).model_dump()

    async with AsyncExitStack() as held:
        held.enter_context(service.builds.place("model"))
        build = service.builds.start("model", work, held, request.scope["request_id"])
    return await unless_done(build, options.wait) or build.result


def _model(serving: Deployment) -> bodies.ModelInfo:
    model, package = serving.model, serving.lineup.model
    copied_from = package.copied_from if package else None
    return bodies.ModelInfo(
        model=model.version,
        copied_from=copied_from,
        provider=model.provider,
        precision=model.precisions["denoiser"],
    )


def _experiment(serving: Deployment) -> bodies.ExperimentInfo:
    experiment = serving.lineup.experiment
    if experiment is None:
        raise ApiError(404, "not_found", "no experiment is running")
    arms = [
        bodies.ArmInfo(
            name=plan.name,
            share=plan.share,
            model=plan.package.copied_from if plan.package else SEARCH if plan.search else None,
            version=arm.model.version,
            defaults=plan.defaults,
        )
        for plan, arm in zip(experiment.arms, serving.arms, strict=True)
    ]
    return bodies.ExperimentInfo(name=experiment.name, started=experiment.started, arms=arms)
