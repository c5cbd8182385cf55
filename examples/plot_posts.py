"""Plot one style's posts against its sales: python examples/plot_posts.py [FILE.png]. Needs matplotlib."""

import sys

import numpy as np
from matplotlib.figure import Figure

import fashionsim

POSTS, SALES = "#c2366b", "#264f9e"

# Each step is one day, so that sales are observed daily.
sim = fashionsim.make_batch("fashion", seed=3, autoreset=False, commit_days=1)
obs, act, action = sim.reset(), sim.policy("trend")(sim), sim.empty_action()
posts, sold = [], []
while not sim.done[0]:
    action.clear()
    act(obs, action)
    obs = sim.step(action)[0]
    features = sim.split(obs)
    posts.append(features.posts[0, :, -1])
    sold.append(np.bincount(sim.params.topic[0], features.sold[0]))

posts, sold, lag = np.array(posts), np.array(sold), sim.params.lag_days[0]
days = np.arange(1, len(posts) + 1)
# Choose the style with the sharpest rise in posts while there is still time to sell.
topic = np.diff(posts[: -3 * lag], axis=0).max(axis=0).argmax()

figure = Figure(figsize=(9, 3.6), layout="constrained")
left = figure.subplots()
right = left.twinx()
left.plot(days, posts[:, topic], color=POSTS)
right.plot(days, sold[:, topic], color=SALES, linewidth=2)
left.set(title=f"{sim.topics[topic]}: posts lead sales by {lag} days", xlabel="Day", ylim=(0, None))
left.set_ylabel("Posts a day", color=POSTS)
right.set_ylabel("Units sold a day", color=SALES)
right.set_ylim(0, None)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "posts_lead_sales.png", dpi=110)
