"""A simulated plant with no microscope, which follows the advice for 200 edges and retrains as it goes.

python benchmarks/plant.py

It shows that learning from one's own advice is stable. It says nothing about accuracy on real tools.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import local_graph, states_after
from toolwear.assessment.policy import policy_of
from toolwear.assessment.risk import DEFAULT_RISK
from toolwear.events import Observation
from toolwear.models.bundle import untrained
from toolwear.models.model import Model
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.life import Life
from toolwear_training.pipeline.params import params_for
from toolwear_training.scoring.nested import train

PARAMS = params_for(None, "")
MEDIAN_LIFE, CAUTIOUS_LIFE = 30, 18


@dataclass(frozen=True)
class Plant:
    scatter: float = 0.15
    """The standard deviation of the log of life."""
    load: bool = False
    """A spindle load that rises by 30% over a life, with 2% of noise."""
    notices_wear: bool = True
    """The operator sees a worn edge after its first pass too many. Otherwise only when the edge is taken out."""
    judges_good: bool = True
    fixed_life: int = CAUTIOUS_LIFE
    edges: int = 200
    retrain_every: int = 20


PLANTS = {
    "Counted passes": Plant(),
    "With a spindle load": Plant(load=True),
    "Lives scatter by 30%": Plant(scatter=0.3, fixed_life=14),
    "Lives scatter by 5%": Plant(scatter=0.05),
    "Edges are seen only on removal": Plant(notices_wear=False),
    "Nobody says `good`": Plant(judges_good=False),
    "The fixed life is too long": Plant(fixed_life=33),
}


def run(plant, seed=0):
    """A row an edge. The engineer accepts each life that is proposed."""
    random, lives, rows = np.random.default_rng(seed), [], []
    process = Process(life_passes=plant.fixed_life, indicators=("load",) * plant.load, simulated=True)
    model = Model("simulated", process, untrained("simulated", process))
    for edge in range(plant.edges):
        if edge and edge % plant.retrain_every == 0:
            bundle = train("simulated", process, lives, PARAMS).bundle
            process = replace(process, **policy_of(Model("simulated", process, bundle)).proposed_life or {})
            model = Model("simulated", process, bundle)
        true_life = max(int(MEDIAN_LIFE * random.lognormal(0, plant.scatter)), 1)
        lives.append(cut(plant, model, f"E{edge}", true_life, random))
        passes = lives[-1].last_pass
        rows.append((passes, min(passes, true_life) / true_life, passes > true_life, policy_of(model).basis))
    return pd.DataFrame(rows, columns=["passes", "life_used", "overran", "basis"])


def cut(plant, model, tool, true_life, random):
    """Until `change_now`, or until the operator finds the edge worn."""
    numbers = np.arange(1, true_life + 2 if plant.notices_wear else 3 * MEDIAN_LIFE)
    loads = random.lognormal(3, 0.1) * (1 + 0.3 * (numbers / true_life) ** 2) * random.lognormal(0, 0.02, len(numbers))
    observations = [
        Observation(Pass(tool, int(number), indicators={"load": float(load)} if plant.load else {}))
        for number, load in zip(numbers, loads, strict=True)
    ]
    states = states_after(local_graph(model), model, None, observations)
    last = next((state.number for state in states if answer(model, state)["action"] == "change_now"), len(states))
    judged = {last: "worn"} if last > true_life else {last: "good"} if plant.judges_good else {}
    return Life(tool, tuple(observations[:last]), {}, (None,) * last, judged)


def summary(plant, rows):
    first, last = rows.head(plant.retrain_every), rows.tail(plant.edges // 4)
    return {
        "Life used at first": f"{first.life_used.mean():.0%}",
        "In the last quarter": f"{last.life_used.mean():.0%}",
        "Edges overrun": f"{rows.overran.mean():.0%}",
        "… in the last quarter": f"{last.overran.mean():.0%}",
        "Passes an edge, by quarter": ", ".join(f"{each.mean():.0f}" for each in np.split(rows.passes.to_numpy(), 4)),
        "Basis at the end": rows.basis.iloc[-1],
    }


if __name__ == "__main__":
    print(f"Simulated. The risk is {DEFAULT_RISK:.0%}.")
    print(pd.DataFrame({name: summary(plant, run(plant)) for name, plant in PLANTS.items()}).T.to_string())
