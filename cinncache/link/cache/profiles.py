"""Which of a build's profiles count."""

from cinncache.extract.facts import Profile
from cinncache.model.inputs import Input


def distinct_profiles(inputs: list[Input]) -> tuple[list[tuple[Input, Profile]], list[str]]:
    """The profiles, and a note on each that is left out: a summary of a trace that the build also holds."""

    def launches(profile: Profile) -> set[tuple[str, int]]:
        return {(kernel.name, kernel.launches) for kernel in profile.kernels}

    profiles = [(item, item.profile) for item in inputs if item.profile]
    traced = [launches(profile) for _, profile in profiles if not profile.is_summary]
    kept, notes = [], []
    for item, profile in profiles:
        if profile.is_summary and launches(profile) in traced:
            notes.append(f"{item.label} sums up a trace in this build, and is not added to it")
        else:
            kept.append((item, profile))
    return kept, notes
