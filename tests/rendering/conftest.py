from functools import partial

import pytest

from tests.support.studio import DRIVERS, Studio, run_on


@pytest.fixture(scope="session")
def studios():
    """Gives the studio of a driver, started when it is first asked for."""
    started = {}

    def studio_of(driver):
        if driver not in started:
            started[driver] = Studio(driver)
        return started[driver].require()

    yield studio_of
    for each in started.values():
        each.close()


@pytest.fixture(params=DRIVERS)
def studio(request, studios):
    return studios(request.param)


@pytest.fixture(params=["core", "gl21"])
def shader_studio(request, studios):
    return studios(request.param)


@pytest.fixture(params=[*DRIVERS, "core, no shaders", "compatibility"])
def run(request, studios):
    """`Studio.run` for each way of drawing: the four drivers, and two variations on them."""
    if request.param == "core, no shaders":
        return partial(studios("core").run, shaders=False)
    if request.param == "compatibility":
        return partial(run_on, request.getfixturevalue("gl_base"))
    return studios(request.param).run
