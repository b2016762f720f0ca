"""These routes' queries, bodies and replies, as the OpenAPI document shows them."""

from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from dmsg.inference.request import SlateRequest, request_error
from dmsg_catalog.changes import Changes
from dmsg_catalog.reading import Columns, ReadReport, parse_roles
from dmsg_service.deployments.builds import State
from dmsg_service.http.schemas import ErrorDetail

MAX_ARMS = 10
SHARE_SLACK = 0.0101  # three shares of 0.33 will do
OF_THE_CALLER = ("prompt", "user", "context", "include")  # fields that no arm has a default for

Name = Annotated[str, Field(pattern=r"^\w[\w .:+-]*$", max_length=64)]  # it goes into metrics and logs
Location = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=1_000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class WaitOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `dry_run` would go live

    wait: float = Field(20, ge=0, le=3600, description="Seconds to wait for the change before answering 202.")


class UploadOptions(WaitOptions):
    filename: str = Field("", description="Names the file in messages. The format is told from the content.")
    id_column: str = Field("", description="Default: found by its name.")
    title_column: str = Field("", description="Default: found by its name.")
    keep_column: list[str] = Field([], description="Columns to publish although they have no public role.")
    drop_column: list[str] = Field([], description="Columns to leave out.")
    role: list[str] = Field(
        [], description="ROLE=COLUMN, as in price=Retail. With no column, none has the role."
    )
    encoding: str = Field("", pattern=r"^[A-Za-z0-9_-]*$", description="Of a text file. Default: detected.")
    dry_run: bool = Field(False, description="Report what the file would do, and change nothing.")
    force: bool = Field(False, description="Go on even if over half of the active items would be lost.")

    def columns(self) -> Columns:
        keep, drop = tuple(self.keep_column), tuple(self.drop_column)
        return Columns(
            self.id_column or None,
            self.title_column or None,
            keep,
            drop,
            self.encoding or None,
            parse_roles(self.role),
        )


class RollbackOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    leaving: str | None = Field(None, alias="from", description="Do nothing unless this version is active.")


class EditBody(Body):
    """Items to add or change, and ids to remove: all applied, or none."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"upsert": [{"id": "tent-2", "title": "Tent", "price": 129}]}]}
    )

    upsert: list[dict[str, Any]] = Field([], fail_fast=True, description="`id`, `title` and attributes.")
    remove: list[str] = Field([], fail_fast=True)

    @model_validator(mode="after")
    def _changes_something(self) -> EditBody:
        if not self.upsert and not self.remove:
            raise ValueError("give items in `upsert` or ids in `remove`")
        return self


class ModelChoice(Body):
    model: Location = Field(description="A model package: a folder on this replica, or an s3:// URL.")


class ArmBody(Body):
    name: Name
    share: float = Field(gt=0, le=1)
    model: Location | None = Field(
        None, description="A package, or `search`. Default: the model being served."
    )
    defaults: dict[str, Any] = Field(
        {},
        validation_alias=AliasChoices("defaults", "settings"),
        description="Fields of POST /slate, for requests that leave them out.",
    )

    @field_validator("defaults")
    @classmethod
    def _are_settings(cls, defaults: dict[str, Any]) -> dict[str, Any]:
        for name in OF_THE_CALLER:
            if name in defaults:
                raise ValueError(f"`{name}` is the caller's to give")
        try:
            checked = SlateRequest.model_validate({**defaults, "prompt": "any"})
        except ValidationError as error:
            raise ValueError(str(request_error(error))) from None
        return {name: getattr(checked, name) for name in defaults}


class ExperimentBody(Body):
    """The first arm is the control, and serves the requests that name no user."""

    name: Name
    arms: list[ArmBody] = Field(min_length=1, max_length=MAX_ARMS)

    @field_validator("arms")
    @classmethod
    def _split_everyone(cls, arms: list[ArmBody]) -> list[ArmBody]:
        if len({arm.name for arm in arms}) < len(arms):
            raise ValueError("two arms have the same name")
        total = sum(arm.share for arm in arms)
        if abs(total - 1) > SHARE_SLACK:
            raise ValueError(f"the shares add up to {total:g}, not to 1")
        return [arm.model_copy(update={"share": round(arm.share / total, 12)}) for arm in arms]


class RefusalInfo(BaseModel):
    version: str
    reason: str


class CatalogInfo(BaseModel):
    """The version being served. It also describes its index, roles and attributes."""

    model_config = ConfigDict(extra="allow")

    version: str
    items: int
    sample: bool = Field(description="Whether this is the model-written sample catalog.")
    refused: RefusalInfo | None = Field(
        description="The store's catalog or model, if this replica refused it."
    )
    store_up: bool


class FileReport(BaseModel):
    report: list[str] = Field(description="The columns taken and the rows skipped, for people.")
    warnings: list[str] = Field(description="Its lines about skipped rows and guesses.")
    reading: ReadReport = Field(description="The report for programs, with sample items.")
    changes: Changes = Field(description="Products, against the version that was active.")


class BuiltCatalog(CatalogInfo, FileReport):
    not_applied: list[str] = Field(
        description="Why any edits made during the upload do not fit the new file."
    )


class PreviewedCatalog(FileReport):
    dry_run: Literal[True]
    version: str
    items: int
    needs_force: bool
    loss: str | None = Field(description="Why it needs `force`.")


class EditedCatalog(CatalogInfo):
    not_found: list[str] = Field(description="Ids in `remove` that the catalog did not have.")


class VariantInfo(BaseModel):
    id: str
    title: str
    available: bool
    attributes: dict[str, Any]


class ProductInfo(VariantInfo):
    variants: list[VariantInfo]


class BuildInfo(BaseModel):
    """Once it is done, it also has the fields of the reply that it stood in for."""

    model_config = ConfigDict(extra="allow")

    build: str
    state: State
    stage: str | None
    done: int
    total: int
    catalog: CatalogInfo | None = None
    report: list[str] = []
    error: ErrorDetail | None


class ModelInfo(BaseModel):
    model: str = Field(description="Its version, as slates give it.")
    copied_from: str | None = Field(description="What PUT /model was given; null for the one in `--model`.")
    provider: str
    precision: str


class ArmInfo(BaseModel):
    name: str
    share: float
    model: str | None = Field(description="As it was given.")
    version: str = Field(description="The version of the model that serves it.")
    defaults: dict[str, Any]


class ExperimentInfo(BaseModel):
    name: str
    started: str
    arms: list[ArmInfo]


class StoppedExperiment(BaseModel):
    stopped: str | None = Field(description="Its name, or null if none was running.")
