from pathlib import Path

from tests.release.jobs import lay_out_inputs
from tests.support.running import python


def test_a_program_written_against_the_first_release_runs(tmp_path):
    program = Path(__file__).with_name("program.py").read_text()
    assert "ran to its end" in python(program, cwd=lay_out_inputs(tmp_path))
