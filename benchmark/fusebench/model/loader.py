"""MLflow's way into a saved model. Each model ships this file, beside an archive of its source.

An installed fusebench comes first: it reads every older format, and a shipped copy that shadowed
it would also run the user's next study.
"""

import sys
from pathlib import Path
from typing import Any

SOURCE = "source.zip"


def _load_pyfunc(data: str, config: dict[str, Any] | None = None) -> Any:
    folder = Path(data).absolute().parent
    source = str(folder / "code" / SOURCE)
    if source not in sys.path:
        sys.path.append(source)
    import fusebench

    model = fusebench.load_model(folder, trust=(config or {}).get("trust", ()))
    from fusebench.model.serving import PyFunc

    return PyFunc(model)
