"""`python -m fashionsim.server.warm` compiles every kernel that a server can need, into the disk cache."""

from fashionsim import tasks


def warm() -> None:
    for name in tasks.BUNDLED:
        env = tasks.make(name)
        for policy in env.task.policies:
            observation = env.reset()
            env.step(env.player(policy)(observation))
        env.grade()


if __name__ == "__main__":
    warm()
