"""Simulated shops that run one trial and accept every life that is proposed.

python benchmarks/trials.py [SHOPS]

It shows what the rules of trials and proposals do with known lives. It says nothing about real tools.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from toolwear.assessment.proposals import EndedEdge, LifeRecord, propose
from toolwear.assessment.trials import TRIAL_EDGES, next_check
from toolwear.process import Process

FIRST_LIFE, LATER_EDGES = 20, 60


@dataclass(frozen=True)
class Shop:
    median: float = 40
    scatter: float = 0.15
    """The standard deviation of the log of life."""
    wrong_taps: float = 0.0
    later_factor: float = 1.0
    """Of the lives, from the tenth edge after the trial on."""


SHOPS = {
    "Lives scatter by 15% about twice the fixed life": Shop(),
    "They scatter by 5%": Shop(scatter=0.05),
    "They scatter by 40%": Shop(scatter=0.4),
    "The fixed life is too long: half the edges reach it": Shop(median=20),
    "Three taps in ten are wrong": Shop(wrong_taps=0.3),
    "The feed is raised later, and lives fall by a third": Shop(later_factor=2 / 3),
}


def cut(shop, true_life, life, random, *, on_trial):
    """The edge with its ages in passes, and its taps. Outside a trial, only an edge that fails in use is reported."""
    if true_life < life - 1 or (true_life < life and not on_trial):
        return EndedEdge(true_life + 1, true_life, ended=True, passed=0, on_trial=on_trial), 0
    sound, taps = 0, 0
    while on_trial and (share := next_check(sound / life)):
        number, taps = max(int(share * life + 1e-9), sound + 1), taps + 1
        if (number > true_life) != (random.random() < shop.wrong_taps):
            return EndedEdge(number, sound, ended=True, at_a_stop=True, passed=taps - 1, on_trial=True), taps
        sound = number
    return EndedEdge(max(sound, life), sound, passed=max(taps, 1), on_trial=on_trial), taps


def run(shop, seed, later_edges=LATER_EDGES):
    random, lives, edges, taps, early = np.random.default_rng(seed), [FIRST_LIFE], [], 0, 0
    for at in range(TRIAL_EDGES + later_edges):
        median, life = shop.median * (shop.later_factor if at >= TRIAL_EDGES + 10 else 1), lives[-1]
        true_life = int(median * random.lognormal(0, shop.scatter))
        edge, edge_taps = cut(shop, true_life, life, random, on_trial=at < TRIAL_EDGES)
        edges.append((edge, len(lives)))
        taps, early = taps + edge_taps, early + (at >= TRIAL_EDGES and true_life < life)
        if at == TRIAL_EDGES - 1 or (at >= TRIAL_EDGES and edge.ended):
            shares = [
                replace(each, reached=each.reached / life, sound=each.sound / life, current=under == len(lives))
                for each, under in edges
            ]
            if proposal := propose(Process(life_passes=life), LifeRecord(shares, longest=max(lives) / life)):
                lives.append(proposal.changes["life_passes"])
        if at == TRIAL_EDGES - 1:
            after_trial = lives[-1]
    law = stats.lognorm(shop.scatter, scale=shop.median)
    return {
        "taps": taps,
        "life": after_trial,
        "early_chance": law.cdf(after_trial),
        "early": early / max(later_edges, 1),
        "last_life": lives[-1],
        "last_chance": law.cdf(lives[-1] / shop.later_factor),
    }


def summary(shop, shops):
    rows = pd.DataFrame(run(shop, seed) for seed in range(shops))
    return {
        "Taps, at most": rows.taps.max(),
        "Life after the trial": f"{rows.life.mean():.1f}",
        "Shops that gain 35%": f"{(rows.life >= 1.35 * FIRST_LIFE).mean():.0%}",
        "Ends early at that life": f"{rows.early_chance.mean():.1%}",
        f"Ended early, of the next {LATER_EDGES}": f"{rows.early.mean():.1%}",
        "Life after those": f"{rows.last_life.mean():.1f}",
        "Ends early at that": f"{rows.last_chance.mean():.1%}",
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print(f"Simulated: {count} shops a row, each with a fixed life of {FIRST_LIFE} at first.")
    print(pd.DataFrame({name: summary(shop, count) for name, shop in SHOPS.items()}).T.to_markdown())
