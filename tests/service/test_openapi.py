import os
import subprocess
import sys
from pathlib import Path

from tests.support.media import QUERY, add


def test_no_generated_request_gets_a_5xx_or_an_undocumented_answer(http, tmp_path):
    add(http, QUERY, QUERY + b"again")
    options = {
        "checks": "not_a_server_error,status_code_conformance,response_schema_conformance",
        "max-examples": 100 if os.environ.get("TESTS_THOROUGH") else 10,
        "phases": "coverage,fuzzing",
        "seed": 0,
        "suppress-health-check": "all",
    }
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        str(http.base_url.join("/openapi.json")),
    ]
    command += [f"--{name}={value}" for name, value in options.items()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
