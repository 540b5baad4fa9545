"""`--with`: integrators that are added to every study of a run."""

from collections.abc import Sequence

from fusebench.errors import InputError
from fusebench.study.schema import ALL, DEFAULT_PRIMARY, Method, Study


def with_integrators(study: Study, additions: Sequence[Method]) -> Study:
    """The study with those that it lacks. Its primary integrator, and so its verdict, stays."""
    if not additions:
        return study
    own = study.integrators
    listed = [Method.model_validate(ALL)] if isinstance(own, str) else list(own)
    uses = {method.name: method.use for method in listed}
    has_default = DEFAULT_PRIMARY in uses or ALL in uses
    primary = study.primary or (DEFAULT_PRIMARY if has_default else listed[0].name)
    for method in additions:
        is_registered = ":" not in method.use
        if method.name not in uses and not (is_registered and ALL in uses):
            listed.append(method)
        if uses.setdefault(method.name, method.use) != method.use:
            raise InputError(
                f"The study has another integrator called {method.name!r}, so {method.use} "
                "cannot be added. Give the study's own another `name`."
            )
    return study.model_copy(update={"integrators": listed, "primary": primary})
