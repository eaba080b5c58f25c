"""Bounds on a query, over all the models that agree with what is known.

Each mechanism is a mixture of response functions, so a query is a polynomial in the
mixtures' weights, and its range is found by linear programs (Balke and Pearl, "Bounds
on treatment effects from studies with imperfect compliance", 1997; Duarte and others,
"An automated approach to causal inference in discrete settings", 2024).

```text
data ─samples→ counts ─factors→ problem ─polynomial→ search ⇄ program → result
                       model of tables ⤴                                └→ witnesses
```
"""
