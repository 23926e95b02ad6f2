"""Hypothesis profiles. Both repeat exactly; `pytest --hypothesis-profile=long` tries thousands of programs."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=3000)
settings.load_profile("quick")
