"""Registers the retailer engine. It names its modules as strings, so that listing tasks imports none."""

from fashionsim.core.engines import Engine, files_ending, register

ENGINE = register(
    Engine(
        name="multichannel",
        family="fashionsim.multichannel.tasks",
        bundled=dict.fromkeys(("easy", "medium_simple", "medium_challenge", "hard", "expert"), "v0"),
        claim=files_ending(".toml"),
        takes="a .toml task",
        observation="fashionsim.multichannel.models:RetailObservation",
        board="multichannel.js",
        commentator="fashionsim.multichannel.environment:RetailCommentator",
        grader="fashionsim.multichannel.grader",
        action="fashionsim.multichannel.models:RetailAction",
        settings="fashionsim.multichannel.scenario:Scenario",
        levers="fashionsim.multichannel.batch:RetailLevers",
    )
)
