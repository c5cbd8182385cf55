"""A baseline language-model agent for every task."""

from fashionsim.agent.endpoint import Endpoint
from fashionsim.agent.llm import Agent
from fashionsim.agent.playbook import Playbook
from fashionsim.agent.replaying import chat_examples, replay
from fashionsim.agent.runs import Report, play

__all__ = ["Agent", "Endpoint", "Playbook", "Report", "chat_examples", "play", "replay"]
