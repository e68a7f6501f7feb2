import pytest

from tests.support.studio import DRIVERS, Studio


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
