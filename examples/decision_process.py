"""What would have become of one patient under another policy?

The patient's state is a Markov decision process with invented probabilities. The
question, and the Gumbel-max coupling, are those of Oberst and Sontag (2019).
"""

import exactscm as xs
import pandas as pd
from matplotlib.figure import Figure
from scripts import run

COLOURS = {
    "well": "#4C9F70",
    "ill": "#F2C14E",
    "critical": "#E4572E",
    "dead": "#333333",
}

# The next day's chances of each state, by today's state and action.
MOVES = {
    ("well", "wait"): [0.90, 0.10, 0.00, 0.00],
    ("well", "treat"): [0.80, 0.20, 0.00, 0.00],
    ("ill", "wait"): [0.20, 0.45, 0.30, 0.05],
    ("ill", "treat"): [0.50, 0.30, 0.12, 0.08],
    ("critical", "wait"): [0.00, 0.10, 0.50, 0.40],
    ("critical", "treat"): [0.05, 0.35, 0.35, 0.25],
    ("dead", "wait"): [0, 0, 0, 1],
    ("dead", "treat"): [0, 0, 0, 1],
}

STATES_SEEN = ["ill", "ill", "critical", "critical", "critical", "dead"]
ACTIONS_SEEN = ["wait", "wait", "wait", "treat", "treat"]
DAYS = range(len(ACTIONS_SEEN))

# `:=` reads the state in the world where the policy is followed.
POLICY = ", ".join(f"A{t} := 'wait' if S{t} == 'well' else 'treat'" for t in DAYS)


def process() -> xs.SCM:
    """The ward as it is run: doctors seldom treat until a patient is critical."""
    rows = {key: dict(zip(COLOURS, row, strict=True)) for key, row in MOVES.items()}
    equations: dict[str, str | xs.Table] = {
        "S0": "uniform(['well', 'ill', 'critical'])"
    }
    for t in DAYS:
        chance = f"0.7 if S{t} == 'critical' else 0.2"
        equations[f"A{t}"] = f"'treat' if bernoulli({chance}) else 'wait'"
        equations[f"S{t + 1}"] = xs.Table([f"S{t}", f"A{t}"], rows)
    return xs.SCM(endogenous=equations)


def course(model: xs.SCM, **options: str) -> pd.DataFrame:
    """Each day's distribution of the state under the policy."""
    days = range(len(STATES_SEEN))
    laws = [model.distribution(f"S{t}({POLICY})", **options) for t in days]
    return pd.DataFrame(laws, index=days).reindex(columns=list(COLOURS)).fillna(0)


def main() -> Figure:
    model = process()
    seen = [f"S{t} == '{state}'" for t, state in enumerate(STATES_SEEN)]
    seen += [f"A{t} == '{action}'" for t, action in enumerate(ACTIONS_SEEN)]
    courses = {"Any patient who arrives ill": course(model, given=seen[0])}
    for coupling in ("gumbel", "monotone", "independent"):
        found = course(model, given=" and ".join(seen), coupling=coupling)
        courses[f"This patient: {coupling}"] = found

    print(f"Seen: {', '.join(STATES_SEEN)}. Alive on the last day, under the policy:")
    figure = Figure((12, 3.8), layout="constrained")
    axes = figure.subplots(1, len(courses), sharey=True)
    for ax, (title, found) in zip(axes, courses.items(), strict=True):
        print(f"  {title:28} {1 - found.dead.iloc[-1]:.6f}")
        found.plot.bar(
            ax=ax, stacked=True, color=COLOURS, width=0.9, rot=0, legend=False
        )
        ax.set(title=title, xlabel="day", ylabel="probability", ylim=(0, 1))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right", frameon=False)
    facts = ", ".join(STATES_SEEN)
    figure.suptitle(f"Under the policy 'treat unless well'. In fact: {facts}.")
    return figure


if __name__ == "__main__":
    run(main, "decision_process.png")
