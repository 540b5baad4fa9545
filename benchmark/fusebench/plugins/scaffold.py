"""`fusebench new-integrator`: a working plugin and its test."""

import keyword
import re
from pathlib import Path

from jinja2 import Environment, PackageLoader

from fusebench.errors import InputError
from fusebench.plugins.catalogue import available, module_spec

PACKAGE = "fusebench_integrators"


def write_plugin(name: str, root: Path) -> tuple[Path, Path, str]:
    """The plugin, its test, and its entry in a study. In a checkout it joins the built-in ones."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name) or keyword.iskeyword(name):
        raise InputError(f"{name!r} cannot name a Python module. Write it like weighted_vote.")
    kind, built_in = name.title().replace("_", ""), root / "integrators" / PACKAGE
    if built_in.is_dir():
        module, use, plugin, test = (
            f"{PACKAGE}.{name}",
            name,
            built_in / f"{name}.py",
            root / "tests" / f"test_{name}.py",
        )
    else:
        module, use, plugin, test = (
            name,
            f"{name}:{kind}",
            root / f"{name}.py",
            root / f"test_{name}.py",
        )
    if name in available("integrator") or module_spec(module) or plugin.exists() or test.exists():
        raise InputError(
            f"There is an integrator, a module or a test called {name!r} already. Rename yours."
        )
    templates = Environment(loader=PackageLoader("fusebench"), keep_trailing_newline=True)
    for path, template in ((plugin, "plugin.py.jinja"), (test, "test_plugin.py.jinja")):
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            templates.get_template(template).render(name=name, kind=kind, module=module)
        )
    return plugin, test, use
